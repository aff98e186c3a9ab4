// A region is the layers that are expected to run as one call: a norm and those around it, or a run of light
// layers without a norm.
#pragma once

#include <functional>

#include "ncnn/graph/norms.h"

namespace vknorm::plugin {

/// Nothing outside reads the blobs between its layers, but for the copies that one Split makes of a sum.
struct Region {
  std::optional<Match> norm = std::nullopt;
  std::vector<int> nodes = {};  ///< All of them, in their order. The last gives the result.

  /// The main path through the region, from the norm outwards. It leaves out the layers that only prepare an
  /// operand, such as the + 1 of a modulation.
  std::vector<const Node*> before = {};
  std::vector<const Node*> after = {};

  /// Such as "Add+LayerNorm+Swish": the norm, and the main path for as far as `includes` holds. Without a
  /// norm it names all the included layers but the Splits.
  std::string name(const Graph& graph, const std::function<bool(const Node&)>& includes) const;

  /// How many of its layers are no Splits.
  std::ptrdiff_t working_layers(const Graph& graph) const;
};

/// Claims the neighbours of a norm.
Region grow(Graph& graph, const Match& match, const Disabled& disabled);

/// Claims `last`, and the light layers that lead to it. The region is empty if no run can end there.
Region grow_run(Graph& graph, const Node& last, const Disabled& disabled);

}  // namespace vknorm::plugin
