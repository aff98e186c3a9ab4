// Integer arithmetic on sizes.
#pragma once

#include <bit>
#include <cstdint>

namespace vknorm {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

constexpr bool is_power_of_two(int64_t value) {
  return value > 0 && std::has_single_bit(static_cast<uint64_t>(value));
}

/// This function and the next three treat any value below 1 as 1.
constexpr int floor_log2(int64_t value) {
  return value < 1 ? 0 : 63 - std::countl_zero(static_cast<uint64_t>(value));
}

constexpr int ceil_log2(int64_t value) {
  return value <= 1 ? 0 : floor_log2(value - 1) + 1;
}

constexpr int64_t floor_power_of_two(int64_t value) {
  return int64_t{1} << floor_log2(value);
}

constexpr int64_t ceil_power_of_two(int64_t value) {
  return int64_t{1} << ceil_log2(value);
}

}  // namespace vknorm
