// The steps of a row program. This file is both C++ and GLSL.
//
// A step is a function of an earlier `value` and of an `argument`. The argument is an operand, another
// earlier value or neither, plus a constant. The two steps that mix a block's elements, rope.glsl and
// quantize.glsl, come last (rows/results.glsl).
#ifndef VKNORM_SHADERS_STEPS_H
#define VKNORM_SHADERS_STEPS_H

#ifdef __cplusplus
namespace vknorm::shader {
using uint = unsigned;
#endif

// Each row is a step's name, its number, and its result in GLSL. The functions that are not GLSL's own are
// explained in activations.glsl and functions.glsl. kArgumentStep makes a value of an operand.
// clang-format off
#define VKNORM_STEPS(STEP) \
  STEP(kAddStep, 1, value + argument) \
  STEP(kMultiplyStep, 2, value * argument) \
  STEP(kSiluStep, 3, silu(value)) \
  STEP(kGeluStep, 4, gelu(value)) \
  STEP(kGeluTanhStep, 5, gelu_tanh(value)) \
  STEP(kReluStep, 6, relu(value)) \
  STEP(kLeakyReluStep, 7, leaky_relu(value, argument)) \
  STEP(kPositivePartStep, 8, positive_part(value)) \
  STEP(kArgumentStep, 9, argument) \
  STEP(kSubtractStep, 10, value - argument) \
  STEP(kDivideStep, 11, value / argument) \
  STEP(kMaxStep, 12, max(value, argument)) \
  STEP(kMinStep, 13, min(value, argument)) \
  STEP(kPowerStep, 14, power(value, argument)) \
  STEP(kAtan2Step, 15, atan(value, argument)) \
  STEP(kExceedsStep, 16, exceeds(value, argument)) \
  STEP(kEluStep, 17, elu(value, argument)) \
  STEP(kAbsStep, 18, abs(value)) \
  STEP(kSignStep, 19, sign(value)) \
  STEP(kFloorStep, 20, floor(value)) \
  STEP(kCeilStep, 21, ceil(value)) \
  STEP(kRoundStep, 22, roundEven(value)) \
  STEP(kTruncStep, 23, trunc(value)) \
  STEP(kSqrtStep, 24, sqrt(value)) \
  STEP(kRsqrtStep, 25, inversesqrt(value)) \
  STEP(kExpStep, 26, exp(value)) \
  STEP(kLogStep, 27, log(value)) \
  STEP(kSinStep, 28, sin(value)) \
  STEP(kCosStep, 29, cos(value)) \
  STEP(kTanStep, 30, tan(value)) \
  STEP(kAsinStep, 31, asin(value)) \
  STEP(kAcosStep, 32, acos(value)) \
  STEP(kAtanStep, 33, atan(value)) \
  STEP(kTanhStep, 34, bounded_tanh(value)) \
  STEP(kSigmoidStep, 35, sigmoid(value)) \
  STEP(kSoftplusStep, 36, softplus(value)) \
  STEP(kErfStep, 37, error_function(value)) \
  STEP(kQuotientStep, 38, quotient(value, argument))
// clang-format on

const uint kNoStep = 0;
#define VKNORM_NUMBER_STEP(name, number, result) const uint name = number;
VKNORM_STEPS(VKNORM_NUMBER_STEP)

// The numbers of the values.
const uint kInputValue = 0;
const uint kNormalizedValue = 1;  // what the reduction makes of the last value before it
const uint kFirstStepValue = 2;   // step i gives the value kFirstStepValue + i
const uint kNoValue = 255;

#ifdef __cplusplus
}  // namespace vknorm::shader
#else

#include "activations.glsl"
#include "functions.glsl"

#define VKNORM_APPLY_STEP(name, number, result) \
  if (kind == name) return result;

vec4 apply_step(uint kind, vec4 value, vec4 argument) {
  VKNORM_STEPS(VKNORM_APPLY_STEP)
  return value;
}

#endif
#endif
