#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdint>
#include <string>
#include <vector>

#include "vknorm/status.h"

namespace vknorm::testing {

/// RapidCheck's choices, over the whole range from the first case on. RC_PARAMS sets the seed and the count.
inline int64_t rapid_choice(int64_t bound) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<int64_t>(0, bound));
}

/// A valid call may be past a limit, but never wrong. RapidCheck gives up if most are discarded.
inline void discard_if_unsupported(const Status& status, const std::string& what) {
  if (status.code() == StatusCode::unsupported) RC_DISCARD(status.message());
  if (!status.ok()) RC_FAIL(what + ": " + status.message());
}

inline void fail_on(const std::vector<std::string>& faults, const std::string& what) {
  if (!faults.empty()) RC_FAIL(what + ": " + rc::toString(faults));
}

}  // namespace vknorm::testing
