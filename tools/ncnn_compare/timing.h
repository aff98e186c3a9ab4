// Times inferences on the host's clock.
#pragma once

#include <functional>
#include <vector>

#include <gpu.h>

#include "request.h"
#include "vknorm/status.h"

namespace vknorm::compare {

using Inference = std::function<Status()>;

/// Of at least one value.
double median(std::vector<double> values);

/// A driver slows a GPU that idles while the host loads a model. This keeps it busy until it is fast again.
Status warm_up(const Inference& inference, const ncnn::GpuInfo& gpu);

/// The median time of each, in milliseconds. They take turns, so that a change of the GPU's clock affects all
/// alike, and each gets an equal share of Request::seconds.
Result<std::vector<double>> time_in_turns(const std::vector<Inference>& inferences, const Request& request);

}  // namespace vknorm::compare
