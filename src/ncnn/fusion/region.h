// A region is a norm and the layers around it that are expected to run with it, as one call.
#pragma once

#include <functional>

#include "ncnn/graph/norms.h"

namespace vknorm::plugin {

/// Nothing outside reads the blobs between its layers, but for the copies that one Split makes of a sum.
struct Region {
  /// Absent for an ExpandDims or a Squeeze that is on its own.
  std::optional<Core> core = std::nullopt;
  std::vector<int> nodes = {};  ///< All of them, in their order. The last gives the result.

  /// The main path through the region, from the norm outwards. It leaves out the layers that only prepare an
  /// operand, such as the + 1 of a modulation.
  std::vector<const Node*> before = {};
  std::vector<const Node*> after = {};

  /// Such as "Add+LayerNorm+Swish": the norm, and the main path for as far as `includes` holds.
  std::string name(const Graph& graph, const std::function<bool(const Node&)>& includes) const;
};

/// Claims the neighbours of a norm.
Region grow(Graph& graph, Core core, const Disabled& disabled);

}  // namespace vknorm::plugin
