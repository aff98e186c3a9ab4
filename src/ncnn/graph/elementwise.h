// ncnn's elementwise layers, each as a formula.
#pragma once

#include "ncnn/graph/expression.h"
#include "ncnn/graph/graph.h"

namespace vknorm::plugin {

/// What a formula works on. x is the layer's first input. y is its second input or its scalar; in a layer
/// that loads weights, y and z are the vectors that `weights_for_formula` gives. What a layer lacks is 0.
struct Inputs {
  Expression x;
  Expression y;
  Expression z;
  const Attributes& given;
  std::span<const Expression> blobs;  ///< All its inputs, of which an Eltwise may have more than two.
};

struct Elementwise {
  KnownType layer;
  Expression (*formula)(const Inputs& in);
  bool has_weights = false;  ///< They have an entry for each slice along the blob's first axis.
};

/// Null for any other type of layer.
const Elementwise* find_elementwise(int type_index);

/// Whether the formula of the node's type holds for its parameters.
bool has_formula(const Node& node);

/// Whether its result can jump where its input changes by one bit. Such a layer must read the very values
/// that stock ncnn's would, so nothing before it is fused with it: 21 / 7 is 3 once it is stored in 16 bits,
/// and may be less before.
bool has_jumps(const Node& node);

/// From the vectors that the layer has loaded. Only a BatchNorm's change: they become a factor and a term.
HostBlobs weights_for_formula(const Node& node, HostBlobs loaded);

}  // namespace vknorm::plugin
