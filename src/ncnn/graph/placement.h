#pragma once

#include "ncnn/graph/graph.h"

namespace vknorm::plugin {

/// Decides which of the layers that ncnn runs on the CPU move to the GPU, once the chains have claimed
/// theirs. The others become opaque.
void choose_moved_layers(Graph& graph);

}  // namespace vknorm::plugin
