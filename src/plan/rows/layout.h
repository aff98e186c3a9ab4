// How a norm cuts its rows into quads.
#pragma once

#include <cstdint>

#include "plan/common/access.h"
#include "program/program.h"
#include "vknorm/profile.h"

namespace vknorm {

/// Beyond this, the threads of a team cover whole sectors by themselves.
constexpr int64_t kMaxStagedLength = 15;

/// Whether weights change with every position, as a row norm's do.
bool has_weights_by_position(const IndexSpace& space);

/// The widest accesses that input and output both allow.
QuadLayout choose_layout(const DeviceProfile& profile, const RowProgram& program, const IndexSpace& space);

}  // namespace vknorm
