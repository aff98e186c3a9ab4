#pragma once

#include "vknorm/profile.h"

namespace vknorm {

/// Why the driver must not even be shown a subgroup operation, with the source of that; null for most.
const char* known_subgroup_crash(const DeviceProfile& profile);

}  // namespace vknorm
