#pragma once

#include "base/internal_api.h"
#include "vknorm/profile.h"

namespace vknorm {

enum class Denied { subgroups, shuffles };

/// Why the driver must not even be shown those operations, with the source of that; null for most.
VKNORM_INTERNAL_API const char* denial(const DeviceProfile& profile, Denied operations);

}  // namespace vknorm
