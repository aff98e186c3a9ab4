// Puts layers of the plugin in the place of a graph's, in the graph and in its net.
#pragma once

#include "ncnn/graph/graph.h"

namespace vknorm::plugin {

/// Moves ExpandDims and Squeeze layers to the GPU, and lists them in `graph.moved`.
void move_unit_axes(ncnn::Net& net, Graph& graph, const Disabled& disabled);

/// Has the weights of the node's layer kept as load_model reads them.
void tap_weights(ncnn::Net& net, Node& node);

}  // namespace vknorm::plugin
