// The accuracy promise, as a comparison with the float64 reference.
#pragma once

#include <cstddef>

#include "conformance/reference.h"

namespace vknorm::conformance {

constexpr double kTolerance = 1e-5;

struct Comparison {
  double worst = 0;  ///< The largest error, as a share of what the promise allows there.
  size_t worst_index = 0;
  double max_error = 0;    ///< The largest |y - ref| / (1 + |ref|).
  size_t wrong = 0;        ///< Values that break the promise.
  size_t unspecified = 0;  ///< Values left unjudged, because the reference is NaN there.

  bool ok() const { return wrong == 0; }
};

/// Compares an output stored as `type`. A norm may be off by kTolerance * (1 + |ref|), an FWHT by
/// kTolerance * (rms of the row of ref + |ref|), and a 16-bit value by one more unit in its last place.
/// Arrays of different lengths are wholly wrong.
Comparison compare_output(Op op, const Dims& shape, DType type, const Values& got, const Values& expected);

/// Means and rstds are held to a norm's bound.
Comparison compare_statistics(const Values& got, const Values& expected);

/// A stored sum is exact in f32, and within one unit in the last place in a 16-bit type.
Comparison compare_sum(DType type, const Values& got, const Values& expected);

}  // namespace vknorm::conformance
