// The passes that normalize one index space: one if a team holds a group, else two or three.
#pragma once

#include <cstdint>

#include "plan/index_space.h"
#include "plan/pass.h"
#include "plan/problem.h"

namespace vknorm {

/// With `channels` above 0, each row of `space` is one of that many channels of a sample, and a group is
/// spec.group_channels consecutive rows. With 0, a row is a group.
Status add_norm_passes(const DeviceProfile& profile, const NormSpec& spec, const IndexSpace& space,
                       int64_t channels, const BufferRange& scratch, Plan& plan);

}  // namespace vknorm
