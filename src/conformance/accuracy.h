// The accuracy promise, as a comparison with the float64 reference.
#pragma once

#include "conformance/reference.h"

namespace vknorm::conformance {

constexpr double kTolerance = 1e-5;

struct Comparison {
  double worst = 0;  ///< The largest error, as a fraction of the error allowed for that value.
  size_t worst_index = 0;
  double max_error = 0;   ///< The largest |y - ref| / (1 + |ref|).
  size_t wrong = 0;       ///< How many values are off by more than is allowed.
  size_t not_finite = 0;  ///< Expected NaNs and infinities. A NaN is accepted for either.

  bool ok() const { return wrong == 0; }
};

/// Compares an output stored as `type`. A norm may be off by kTolerance * (1 + |ref|), a softmax by
/// kTolerance * ref + 1e-10, an FWHT by kTolerance * (rms of the row of ref + |ref|) + 1e-7 * the row's
/// largest |ref|, and a 16-bit value by one more unit in its last place. Arrays of different lengths are
/// wholly wrong.
Comparison compare_output(Op op, const Dims& shape, DType type, const Values& got, const Values& expected);

/// A statistic may be off by kTolerance * |ref|. The mean of large values can be near 0, so for a mean, pass
/// the standard deviation as `spread`, which is added to |ref|.
Comparison compare_statistics(const Values& got, const Values& expected, const Values& spread = {});

/// A stored sum is exact in f32, and within one unit in the last place in a 16-bit type.
Comparison compare_sum(DType type, const Values& got, const Values& expected);

/// Picks the right comparison for the result called `name`: "output", or a written operand such as "rstd". An
/// i8 may be off by 0.502 quantization steps.
Comparison compare_result(Op op, std::string_view name, const Tensor& tensor, const Values& got,
                          const Outputs& expected);

}  // namespace vknorm::conformance
