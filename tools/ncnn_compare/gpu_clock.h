// Times single dispatches with the GPU's timestamps.
#pragma once

#include <functional>
#include <vector>

#include <gpu.h>

#include "vknorm/status.h"

namespace vknorm::compare {

/// In microseconds. Each command's time runs from the end of the one before it, so it includes the barriers
/// between them, and one timestamp.
struct CommandTimes {
  std::vector<double> dispatches;  ///< In the order in which they were recorded.
  double buffer_copies = 0;        ///< All vkCmdCopyBuffer together.
};

/// Runs `work`, which records, submits and waits through ncnn, at least `runs` times and for at least
/// `seconds`. Gives the median time of each command. Every run must record the same ones.
Result<CommandTimes> time_commands(const ncnn::VulkanDevice& device, const std::function<Status()>& work,
                                   int runs, double seconds);

}  // namespace vknorm::compare
