#pragma once

#include "conformance/case.h"

namespace vknorm::conformance {

/// A few cheap cases of the table that, on this device, still have every operator in every type, every kind
/// of layout, option, value and narrowing, and every strategy in every shader module.
std::vector<Case> quick_cases(const DeviceProfile& device);

}  // namespace vknorm::conformance
