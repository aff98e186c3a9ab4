// The accuracy promise, as a comparison with the float64 reference.
#pragma once

#include "conformance/reference.h"

namespace vknorm::conformance {

constexpr double kTolerance = 1e-5;

struct Comparison {
  double worst = 0;  ///< The largest error, as a share of what the promise allows there.
  size_t worst_index = 0;
  double max_error = 0;   ///< The largest |y - ref| / (1 + |ref|).
  size_t wrong = 0;       ///< Values that break the promise.
  size_t not_finite = 0;  ///< Of the reference. A NaN asks for a NaN, and an infinity for itself or a NaN.

  bool ok() const { return wrong == 0; }
};

/// Compares an output stored as `type`. A norm may be off by kTolerance * (1 + |ref|), a softmax by
/// kTolerance * ref + 1e-10, an FWHT by kTolerance * (rms of the row of ref + |ref|) + 1e-7 * the row's
/// largest |ref|, and a 16-bit value by one more unit in its last place. Arrays of different lengths are
/// wholly wrong.
Comparison compare_output(Op op, const Dims& shape, DType type, const Values& got, const Values& expected);

/// A statistic may be off by kTolerance * |ref|. A mean can be 0 among large values, so its spread adds to
/// |ref|.
Comparison compare_statistics(const Values& got, const Values& expected, const Values& spread = {});

/// A stored sum is exact in f32, and within one unit in the last place in a 16-bit type.
Comparison compare_sum(DType type, const Values& got, const Values& expected);

/// Whichever of these suits "output", or the written operand of this name. An i8 may be off by 0.502 steps.
Comparison compare_result(Op op, std::string_view name, const Tensor& tensor, const Values& got,
                          const Outputs& expected);

}  // namespace vknorm::conformance
