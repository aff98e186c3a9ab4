// The steps of a row program. This file is both C++ and GLSL.
//
// A step is a function of an earlier value and of an argument. The argument is an operand, another earlier
// value or neither, plus a constant. The two steps that mix a block's elements, rope.glsl and quantize.glsl,
// come last (rows/results.glsl).
#ifndef VKNORM_SHADERS_STEPS_H
#define VKNORM_SHADERS_STEPS_H

#ifdef __cplusplus
namespace vknorm::shader {
using uint = unsigned;
#endif

const uint kNoStep = 0;
const uint kAddStep = 1;
const uint kMultiplyStep = 2;
const uint kSiluStep = 3;
const uint kGeluStep = 4;
const uint kGeluTanhStep = 5;
const uint kReluStep = 6;
const uint kLeakyReluStep = 7;
const uint kPositivePartStep = 8;  // a ReLU that turns NaN into 0
const uint kArgumentStep = 9;      // gives its argument, and so makes a value of an operand

// The numbers of the values.
const uint kInputValue = 0;
const uint kNormalizedValue = 1;  // what the reduction makes of the last value before it
const uint kFirstStepValue = 2;   // step i gives the value kFirstStepValue + i
const uint kNoValue = 255;

#ifdef __cplusplus
}  // namespace vknorm::shader
#else

// clang-format off
#include "add.glsl"
#include "multiply.glsl"
#include "silu.glsl"
#include "gelu.glsl"
#include "gelu_tanh.glsl"
#include "relu.glsl"
#include "leaky_relu.glsl"
// clang-format on

vec4 apply_step(uint kind, vec4 value, vec4 argument) {
  if (kind == kAddStep) return add(value, argument);
  if (kind == kMultiplyStep) return multiply(value, argument);
  if (kind == kSiluStep) return silu(value);
  if (kind == kGeluStep) return gelu(value);
  if (kind == kGeluTanhStep) return gelu_tanh(value);
  if (kind == kReluStep) return relu(value);
  if (kind == kLeakyReluStep) return leaky_relu(value, argument);
  if (kind == kPositivePartStep) return positive_part(value);
  return argument;
}

#endif
#endif
