// Valid calls and plausible devices, made from a stream of choices: RapidCheck's or a fuzzer's.
#pragma once

#include <cstdint>
#include <functional>

#include "conformance/case.h"

namespace vknorm::testing {

/// A number below `bound`. 0 is always the plainest choice, so a failure shrinks to a simple one.
using Choose = std::function<int64_t(int64_t bound)>;

/// Any operator, options, types and layouts, on a narrowed device. Its name spells all of that.
conformance::Case random_case(const Choose& choose, int64_t max_elements);

/// No field is above `max_loads` where that bounds a thread's unrolled code.
Tuning random_tuning(const Choose& choose, uint32_t max_loads);

/// At least what Vulkan guarantees.
DeviceProfile random_profile(const Choose& choose);

}  // namespace vknorm::testing
