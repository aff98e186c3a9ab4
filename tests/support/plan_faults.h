#pragma once

#include <string>
#include <vector>

#include "conformance/planning.h"

namespace vknorm::testing {

/// Describes each limit of the profile that one call's dispatches break, and each feature that they use
/// although the profile lacks it.
std::vector<std::string> limit_faults(const DeviceProfile& profile,
                                      const std::vector<conformance::SeenDispatch>& dispatches);

/// Describes each limit of the device that the plan breaks, each feature that its SPIR-V needs and the
/// device lacks, and any memory that it binds and should not.
std::vector<std::string> plan_faults(const DeviceProfile& profile, const conformance::Planned& planned);

}  // namespace vknorm::testing
