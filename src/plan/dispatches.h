// Cuts a pass into dispatches that fit the device's bindings and grid.
#pragma once

#include <cstdint>

#include "plan/pass.h"

namespace vknorm {

/// Fails if some item of the pass fits no dispatch.
Status check_dispatchable(const DeviceProfile& profile, const Pass& pass);

/// Describes the longest dispatch that starts at `first_item`, and returns the item after its last. The
/// pass must be dispatchable.
int64_t next_dispatch(const DeviceProfile& profile, const Pass& pass, int64_t first_item, Dispatch& dispatch);

/// The binding that covers `range`.
BufferRange aligned_window(const DeviceProfile& profile, const BufferRange& range);

}  // namespace vknorm
