// The layers that stock ncnn runs on the CPU, and the plugin on the GPU. Wherever a program could tell the
// two apart, such a layer runs on the CPU after all, and leaves both tables of blobs as stock ncnn would.
#pragma once

#include "ncnn/deferring/settler.h"

namespace vknorm::plugin {

struct MovedLayer {
  const Graph& graph;
  const Node& node;
  Original& original;
  bool is_asked;  ///< By a layer, and not by the program.
};

/// Whether the node's input is on the host. Net must then not upload it, which would round it, nor prefer a
/// copy on the GPU, which the program may have fed over.
bool has_host_input(const Graph& graph, const Node& node, const ncnn::Option& opt);

/// ncnn's code if the layer has run on the CPU. Otherwise `input` is now ready for the GPU.
std::optional<int> run_on_host_if_needed(const MovedLayer& layer, ncnn::VkMat& input, ncnn::VkMat& output,
                                         Settler& settler, ncnn::VkCompute& cmd, const ncnn::Option& opt);

}  // namespace vknorm::plugin
