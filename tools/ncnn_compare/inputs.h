#pragma once

#include <string>
#include <vector>

#include <net.h>

#include "vknorm/status.h"

namespace vknorm::compare {

/// A blob for each of the net's inputs, in its order, from arguments as in Request::inputs.
Result<std::vector<ncnn::Mat>> make_inputs(const ncnn::Net& net, const std::vector<std::string>& arguments,
                                           unsigned seed);

}  // namespace vknorm::compare
