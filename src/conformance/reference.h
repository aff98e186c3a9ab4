// What every operator computes, in float64 and sharing nothing with the planner or the shaders.
#pragma once

#include <vector>

#include "conformance/operation.h"
#include "vknorm/tensor.h"

namespace vknorm::conformance {

/// Dense and row-major. An empty array is an absent operand.
using Values = std::vector<double>;

/// Values with a shape that broadcasts against the input as NumPy would.
struct Broadcast {
  Dims shape = {};
  Values values = {};
};

/// The values as the device stores them, so already rounded to their types.
struct Inputs {
  Dims shape = {};
  Values input = {};
  Values weight = {};
  Values bias = {};
  Values signs = {};
  Values residual = {};
  Broadcast mod_scale = {};
  Broadcast mod_shift = {};
};

struct Outputs {
  Values output = {};
  Values sum = {};  ///< input + residual, rounded to fp32; empty without a residual.
  Values mean = {};
  Values rstd = {};
};

/// The result for operands that the layer accepts. NaN marks a value about which nothing is promised: the
/// whole of a row or group that holds a NaN or an infinity, and the statistics of an empty group.
Outputs reference(const Operation& operation, const Inputs& inputs);

/// The shapes that go with an input of `shape`. FWHT's "weight" is its signs.
Dims weight_shape(const Operation& operation, const Dims& shape);
Dims statistics_shape(const Operation& operation, const Dims& shape);

}  // namespace vknorm::conformance
