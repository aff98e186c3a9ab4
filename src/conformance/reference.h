// What every operator computes, in float64 and sharing nothing with the planner or the shaders.
#pragma once

#include <map>

#include "layer/operators.h"

namespace vknorm::conformance {

using vknorm::Op;
using vknorm::Operation;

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
  std::map<std::string_view, Broadcast> broadcasts = {};  ///< All other operands.
  Dims residual_shape = {};                               ///< Needed only if the residual is broadcast.
  bool quantized = false;                                 ///< The output is i8.

  /// These take "input", or a name from kOperands.
  const Values& get(std::string_view operand) const;
  void set(std::string_view operand, const Dims& its_shape, Values values);
};

struct Outputs {
  Values output = {};  ///< If quantized, divided by its scale but not yet rounded.
  Values sum = {};     ///< gate * input + residual, rounded as in fp32. Empty without a gate or a residual.
  Values mean = {};
  Values rstd = {};
  /// The size of each row or group. An empty one's statistics are NaN, and never written.
  Values count = {};
  Values spread = {};  ///< Its standard deviation, which widens the tolerance of its mean.
  Values scale_out = {};

  /// The member for "output", or for the written operand of this name.
  static Values Outputs::*field(std::string_view operand);
};

/// The result for operands that the layer accepts. NaNs and infinities spread as IEEE arithmetic has it.
Outputs reference(const Operation& operation, const Inputs& inputs);

/// Applies the FWHT's matrix and scale, but not its signs, to each run of `block` values.
void transform_blocks(const Operation& fwht, size_t block, Values& values);

/// The shapes that go with an input of `shape`. FWHT's "weight" is its signs.
Dims weight_shape(const Operation& operation, const Dims& shape);
Dims statistics_shape(const Operation& operation, const Dims& shape);

}  // namespace vknorm::conformance
