// The float64 results of a few rows or groups of a call that is too large to check whole.
#pragma once

#include <functional>
#include <vector>

#include "conformance/reference.h"
#include "vknorm/device.h"

namespace vknorm::bench {

struct Sample {
  int64_t address;  ///< In the output's buffer, in elements.
  double expected;
  double step;  ///< Of an i8, which `expected` counts in; else 0.
};

/// The value at an address of a tensor that the call reads.
using Source = std::function<double(const Tensor& tensor, int64_t address)>;

/// By ascending address. `weight` and `bias` are the loaded ones.
std::vector<Sample> take_samples(const Operation& operation, const Operands& operands,
                                 const std::vector<float>& weight, const std::vector<float>& bias,
                                 const Source& source);

/// The largest |y - ref| / (1 + |ref|). Of an i8, only what exceeds half a step counts.
Result<double> largest_error(const std::vector<Sample>& samples, DType type, const Buffer& output);

}  // namespace vknorm::bench
