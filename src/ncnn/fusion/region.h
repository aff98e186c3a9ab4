// A region is a norm and the neighbours that patterns have found for it, as steps on either side.
#pragma once

#include <span>

#include "ncnn/graph/norms.h"

namespace vknorm::plugin {

class CallWriter;
struct Neighbour;

enum class Side { before, after };

/// The places that a call has for a step, as bits. On each side they are in order from the norm outwards.
enum Stage : unsigned {
  kSumStage = 1,
  kResidualStage = 2,
  kScaleStage = 4,
  kGateStage = 8,
  kWeightStage = 16,
  kBiasStage = 32,
  kModScaleStage = 64,
  kModShiftStage = 128,
  kActivationStage = 256,
  kAddAfterStage = 512,
  kRopeStage = 1024,
};

/// A kind of layer that a fusion can absorb.
struct Pattern {
  const char* name;
  Side side;
  unsigned stages;  ///< Where it can go. A view needs none.

  /// Whether it is this, if the norm's chain runs through the bottom at `position`.
  bool (*matches)(const Graph& graph, const Node& node, size_t position);

  /// Adds what it does to a call, or says why the blobs rule that out.
  Status (*absorb)(CallWriter& call, const Neighbour& step);
};

/// The first that matches is taken.
std::span<const Pattern> patterns();

/// "Add+" for one before the norm, and "+Add" for one after it.
std::string label_of(const Pattern& pattern);

/// Another input of a neighbour.
struct SideInput {
  int blob;          ///< As the neighbour reads it,
  int source;        ///< and before the layers that reshape it and
  float offset = 0;  ///< add this to it.
};

struct Neighbour {
  const Pattern* pattern;
  const Node* node;
  int far;  ///< The chain's blob on the side away from the norm.
  std::vector<SideInput> inputs = {};
  std::vector<int> nodes = {};  ///< With those that prepare the inputs.
};

struct Region {
  Core core;
  std::vector<Neighbour> before = {};  ///< From the norm outwards,
  std::vector<Neighbour> after = {};   ///< as are these.
  std::vector<int> sums = {};          ///< The tops of a Split among them that others read.

  /// The chain's blob where a call with so many steps on that side begins, or ends.
  int input(size_t steps) const { return steps == 0 ? core.entries[0] : before[steps - 1].far; }
  int output(const Graph& graph, size_t steps) const {
    return steps == 0 ? graph.nodes[core.nodes.back()].top() : after[steps - 1].far;
  }

  /// Such as "Add+LayerNorm+Swish".
  std::string name(size_t steps_before, size_t steps_after) const;

  /// In their order.
  std::vector<int> nodes() const;
};

/// Claims the neighbours of a norm.
Region grow(Graph& graph, Core core, const Disabled& disabled);

/// Gives up all but the neighbours that fuse_layers absorbs.
void keep_to_released_patterns(Graph& graph, Region& region);

}  // namespace vknorm::plugin
