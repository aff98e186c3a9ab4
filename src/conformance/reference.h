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
  Dims residual_shape = {};  ///< Matters only if the residual has fewer values than the input.
  bool quantized = false;    ///< The output is i8.

  /// These take "input", or a name from kOperands.
  const Values& get(std::string_view operand) const;
  void set(std::string_view operand, const Dims& its_shape, Values values);
};

struct Outputs {
  Values output = {};  ///< If quantized, in steps and not yet rounded.
  Values sum = {};     ///< gate * input + residual, each in fp32; empty without either.
  Values mean = {};
  Values rstd = {};
  Values count = {};   ///< Of each row or group. The statistics of an empty one are NaN, and never written.
  Values spread = {};  ///< Its standard deviation, by which its mean is judged.
  Values scale_out = {};

  /// For "output", or the name of a written operand.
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
