#include "conformance/accuracy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

namespace vknorm::conformance {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kF16Overflow = 65520;  // The least value that rounds to infinity.

/// One unit in the last place of a 16-bit type, and 0 for the others.
double storage_allowance(DType type, double value) {
  if (element_bytes(type) != 2) return 0;
  const int least_exponent = type == DType::f16 ? -14 : -126;
  const int fraction_bits = type == DType::f16 ? 10 : 7;
  return std::ldexp(1.0, std::max(std::ilogb(value), least_exponent) - fraction_bits);
}

double distance(DType type, double got, double expected) {
  if (type == DType::i8 && !std::isfinite(expected))
    return 0;  // An i8 has no NaN. Its scale is checked instead.
  if (!std::isfinite(expected)) return std::isnan(got) || got == expected ? 0 : kInfinity;
  const bool overflows = type == DType::f16 && std::abs(expected) >= kF16Overflow;
  if (got == expected || (overflows && got == std::copysign(kInfinity, expected))) return 0;
  return std::isfinite(got) ? std::abs(got - expected) : kInfinity;
}

/// The error allowed for every value of an FWHT's row. It includes a share of the largest value, whose
/// rounding errors spread to the others.
double row_allowance(std::span<const double> row) {
  double squares = 0;
  double largest = 0;
  double count = 0;
  for (const double value : row) {
    if (!std::isfinite(value)) continue;
    squares += value * value;
    largest = std::max(largest, std::abs(value));
    count += 1;
  }
  return kTolerance * std::sqrt(squares / count) + 1e-7 * largest;
}

/// Value i may be off by tolerance * |ref| + floor(i), which is called for each i in turn.
template <typename Floor>
Comparison compare(DType type, double tolerance, const Values& got, const Values& expected, Floor floor) {
  if (got.size() != expected.size()) {
    return {.worst = kInfinity, .max_error = kInfinity, .wrong = std::max(got.size(), expected.size())};
  }
  Comparison result;
  for (size_t index = 0; index < expected.size(); ++index) {
    const double right = expected[index];
    const double allowed = floor(index) + tolerance * std::abs(right);
    const double error = distance(type, got[index], right);
    if (!std::isfinite(right)) ++result.not_finite;
    if (error == 0) continue;
    const double share = std::isinf(error) ? error : error / (allowed + storage_allowance(type, right));
    result.max_error = std::max(result.max_error, std::isinf(error) ? error : error / (1 + std::abs(right)));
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
  if (op != Op::fwht)
    return compare(type, kTolerance, got, expected,
                   [op](size_t) { return op == Op::softmax ? 1e-10 : kTolerance; });
  const auto width = static_cast<size_t>(shape[shape.rank() - 1]);
  return compare(type, kTolerance, got, expected, [&, allowance = 0.0](size_t index) mutable {
    if (index % width == 0) allowance = row_allowance(std::span(expected).subspan(index, width));
    return allowance;
  });
}

Comparison compare_statistics(const Values& got, const Values& expected, const Values& spread) {
  return compare(DType::f32, kTolerance, got, expected, [&](size_t index) {
    // A device may flush subnormals.
    return std::numeric_limits<float>::min() + (spread.empty() ? 0 : kTolerance * spread[index]);
  });
}

Comparison compare_sum(DType type, const Values& got, const Values& expected) {
  return compare(type, 0, got, expected, [](size_t) { return 0.0; });
}

Comparison compare_result(Op op, std::string_view name, const Tensor& tensor, const Values& got,
                          const Outputs& expected) {
  // A block whose values have nearly cancelled has a tiny scale, but carries the rounding errors of larger
  // values. So each block is judged by at least the largest scale of the tensor, or that of a block whose
  // peak is 1 if that is less.
  double least_scale = 0;
  for (const double scale : expected.scale_out)
    least_scale = std::fmax(least_scale, std::min(scale, 1.0 / 127));
  if (tensor.type == DType::i8) {
    const size_t block = got.size() / std::max<size_t>(expected.scale_out.size(), 1);
    return compare(tensor.type, 0, got, expected.output, [&](size_t index) {
      return 0.5 + 0.002 * std::max(least_scale / expected.scale_out[index / block], 1.0);
    });
  }
  if (name == "scale_out") {
    return compare(tensor.type, 0, got, expected.scale_out, [&](size_t index) {
      return kTolerance * std::max(expected.scale_out[index], least_scale);
    });
  }
  if (name == "output") return compare_output(op, tensor.shape, tensor.type, got, expected.output);
  if (name == "sum") return compare_sum(tensor.type, got, expected.sum);
  return compare_statistics(got, expected.*Outputs::field(name), name == "mean" ? expected.spread : Values());
}

}  // namespace vknorm::conformance
