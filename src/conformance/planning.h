// What a case would record on a device that exists only as a profile.
#pragma once

#include <cstdint>
#include <vector>

#include "conformance/case.h"
#include "conformance/dispatch_spy.h"
#include "vknorm/layers.h"

namespace vknorm::conformance {

constexpr uint64_t kPlannedScratchHandle = 100;

struct Planned {
  std::vector<SeenDispatch> dispatches;
  uint64_t scratch_bytes = 0;
  Operands operands;                 ///< With the scratch.
  std::vector<BufferRange> uploads;  ///< Of the loaded weights.
};

/// On the device narrowed as the case says. If Layer::scratch_bytes and Layer::forward disagree, or a
/// refused call records something, that is a device failure.
Result<Planned> plan_case(const DeviceProfile& device, const Case& c, const Operands& operands);
Result<Planned> plan_case(const DeviceProfile& device, const Case& c);

}  // namespace vknorm::conformance
