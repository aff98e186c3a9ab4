#pragma once

#include <cstdint>

#include "base/internal_api.h"
#include "vknorm/profile.h"

namespace vknorm {

/// For a device whose pipelines can require any subgroup size from `least` on, up to the reported one at
/// least.
VKNORM_INTERNAL_API uint32_t subgroup_size_to_require(const DeviceProfile& profile, uint32_t least);

/// A line has four sectors, and a sector is the least that is read from memory or written to it.
int64_t cache_line_bytes(const DeviceProfile& profile);

}  // namespace vknorm
