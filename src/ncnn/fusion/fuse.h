// A net is lifted into a graph, patterns grow a region around each norm in it, and the net is rewired to run
// those.
#pragma once

#include "ncnn/fusion/region.h"

namespace vknorm::plugin {

/// `released` keeps to what fuse_layers does.
void fuse(ncnn::Net& net, Graph graph, const Disabled& disabled, const Registration& registration,
          bool released);

Report report_on(const ncnn::Net& net);

}  // namespace vknorm::plugin
