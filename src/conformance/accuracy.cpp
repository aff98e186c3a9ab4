#include "conformance/accuracy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace vknorm::conformance {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kF16Overflow = 65520;  // The least value that rounds to infinity.

double storage_allowance(DType type, double value) {
  if (type == DType::f32) return 0;
  const int least_exponent = type == DType::f16 ? -14 : -126;
  const int fraction_bits = type == DType::f16 ? 10 : 7;
  return std::ldexp(1.0, std::max(std::ilogb(value), least_exponent) - fraction_bits);
}

double distance(DType type, double got, double expected) {
  const bool overflows = type == DType::f16 && std::abs(expected) >= kF16Overflow;
  if (got == expected || (overflows && got == std::copysign(kInfinity, expected))) return 0;
  return std::isfinite(got) ? std::abs(got - expected) : kInfinity;
}

double rms_of_specified(std::span<const double> row) {
  double squares = 0;
  double count = 0;
  for (const double value : row) {
    if (std::isnan(value)) continue;
    squares += value * value;
    count += 1;
  }
  return std::sqrt(squares / count);
}

/// The bound is tolerance * (floor + |ref|). The floor is 1, or with `rms_width` the rms of rows that wide.
Comparison compare(DType type, double tolerance, size_t rms_width, const Values& got,
                   const Values& expected) {
  if (got.size() != expected.size()) {
    return {.worst = kInfinity, .max_error = kInfinity, .wrong = std::max(got.size(), expected.size())};
  }
  Comparison result;
  double floor = 1;
  for (size_t index = 0; index < expected.size(); ++index) {
    if (rms_width > 0 && index % rms_width == 0) {
      floor = rms_of_specified(std::span(expected).subspan(index, rms_width));
    }
    const double right = expected[index];
    if (std::isnan(right)) {
      ++result.unspecified;
      continue;
    }
    const double error = distance(type, got[index], right);
    if (error == 0) continue;
    const double share = error / (tolerance * (floor + std::abs(right)) + storage_allowance(type, right));
    result.max_error = std::max(result.max_error, error / (1 + std::abs(right)));
    if (!(share <= 1)) ++result.wrong;
    if (share > result.worst) {
      result.worst = share;
      result.worst_index = index;
    }
  }
  return result;
}

}  // namespace

Comparison compare_output(Op op, const Dims& shape, DType type, const Values& got, const Values& expected) {
  const size_t rms_width = op == Op::fwht ? static_cast<size_t>(shape[shape.rank() - 1]) : 0;
  return compare(type, kTolerance, rms_width, got, expected);
}

Comparison compare_statistics(const Values& got, const Values& expected) {
  return compare(DType::f32, kTolerance, 0, got, expected);
}

Comparison compare_sum(DType type, const Values& got, const Values& expected) {
  return compare(type, 0, 0, got, expected);
}

}  // namespace vknorm::conformance
