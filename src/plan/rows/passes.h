// Chooses the passes that normalize one index space: one if a team can take a whole group, and else two or
// three.
#pragma once

#include <cstdint>

#include "plan/common/index_space.h"
#include "plan/common/pass.h"
#include "program/program.h"

namespace vknorm {

/// With `channels` above 0, each row of `space` is one of that many channels of a sample, and a group is
/// program.group_channels consecutive rows. With 0, a row is a group.
Status add_norm_passes(const DeviceProfile& profile, const RowProgram& program, const IndexSpace& space,
                       int64_t channels, const BufferRange& scratch, Plan& plan);

}  // namespace vknorm
