// The CPU time of a warm Layer::forward in the core: checks, planning and the pipeline's lookup.
#pragma once

#include "workload.h"

namespace vknorm::bench {

/// Prints two times for each case: with the same shape in every call, and with another row count in each.
void print_host_times(const std::shared_ptr<Device>& device, const std::vector<SuiteCase>& cases);

}  // namespace vknorm::bench
