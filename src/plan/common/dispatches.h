// Cuts a pass into dispatches that fit the device's bindings and grid.
#pragma once

#include <cstdint>

#include "plan/common/pass.h"

namespace vknorm {

/// Fails if some item of the pass fits no dispatch. Otherwise it sets `first_cut`.
Status check_dispatchable(const DeviceProfile& profile, Pass& pass);

/// Describes the longest dispatch that starts at `first_item`, and returns the item after its last. The
/// pass must be dispatchable.
int64_t next_dispatch(const DeviceProfile& profile, const Pass& pass, int64_t first_item, Dispatch& dispatch);

/// How many positions of a row, as a power of two, span at most half a binding. The other half is for the
/// rows beside it.
int64_t bindable_positions(const DeviceProfile& profile, const IndexSpace& space);

}  // namespace vknorm
