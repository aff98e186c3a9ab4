// The norms in a graph: layers that are one, and chains of arithmetic that compute one.
#pragma once

#include <map>

#include "layer/operation.h"
#include "ncnn/graph/meanings.h"

namespace vknorm::plugin {

/// fp32 values that were loaded with the model.
struct Constant {
  const Weights* weights;
  size_t index;
  Dims sizes;  ///< With an axis for each of the blob's that they meet.
};

/// What a norm computes from a blob of known sizes: operation * gain * weight + bias.
struct Norm {
  Operation operation = {};
  AxisSet reduced = 0;
  AxisSet channels = 0;  ///< For an operator of [N, C, ...].
  double gain = 1;
  std::optional<Constant> weight = std::nullopt;
  std::optional<Constant> bias = std::nullopt;
};

/// The layers that seem to be a norm. Sizes and loaded values are not known yet, so it may still turn out to
/// be none.
struct Match {
  std::string name;
  /// What they compute from an input of these sizes, once the model is loaded.
  Result<Norm> (*describe)(const Graph& graph, const Match& match, const Dims& sizes);
  std::vector<int> nodes = {};  ///< In their order, without those that make constants.
  /// The blobs through which its input enters. A Split may have made several.
  std::vector<int> entries = {};
};

/// By their last layers.
using Matches = std::map<int, Match>;

/// Turns a LayerNorm over all axes but the first into an InstanceNorm, whose kernels suit any image size.
void prefer_channels(Norm& norm, int rank);

/// The layers that are norms. It claims their nodes, and reports those that it cannot take.
Matches find_norm_layers(Graph& graph);

/// The same for chains, whose names are these.
Matches find_chains(Graph& graph, const Disabled& disabled);
struct ChainKind {
  const char* name;
  Op op;
};
inline constexpr auto kChainKinds = std::to_array<ChainKind>({{"[LayerNorm]", Op::layernorm},
                                                              {"[RMSNorm]", Op::rmsnorm},
                                                              {"[InstanceNorm]", Op::instancenorm},
                                                              {"[L2Norm]", Op::l2norm},
                                                              {"[Softmax]", Op::softmax},
                                                              {"[GRN]", Op::grn}});

}  // namespace vknorm::plugin
