// A fuzzer's bytes as a source of choices.
#pragma once

#include <cstdint>
#include <span>

#include "support/random_case.h"

namespace vknorm::testing {

/// Once the bytes are used up, every choice is 0.
inline Choose choices_of(std::span<const uint8_t> bytes) {
  return [bytes](int64_t bound) mutable {
    int64_t value = 0;
    for (int64_t reach = 1; reach < bound && !bytes.empty(); reach *= 256) {
      value += reach * bytes.front();
      bytes = bytes.subspan(1);
    }
    return value % bound;
  };
}

}  // namespace vknorm::testing
