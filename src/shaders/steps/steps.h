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

// These and the next are in functions.glsl, or are GLSL's own.
const uint kSubtractStep = 10;
const uint kDivideStep = 11;
const uint kMaxStep = 12;
const uint kMinStep = 13;
const uint kPowerStep = 14;
const uint kAtan2Step = 15;
const uint kExceedsStep = 16;  // 1 where the value is greater than the argument, and else 0
const uint kEluStep = 17;      // the argument is its alpha

// These ignore their argument.
const uint kAbsStep = 18;
const uint kSignStep = 19;
const uint kFloorStep = 20;
const uint kCeilStep = 21;
const uint kRoundStep = 22;  // ties go to the even number
const uint kTruncStep = 23;
const uint kSqrtStep = 24;
const uint kRsqrtStep = 25;
const uint kExpStep = 26;
const uint kLogStep = 27;
const uint kSinStep = 28;
const uint kCosStep = 29;
const uint kTanStep = 30;
const uint kAsinStep = 31;
const uint kAcosStep = 32;
const uint kAtanStep = 33;
const uint kTanhStep = 34;
const uint kSigmoidStep = 35;
const uint kSoftplusStep = 36;
const uint kErfStep = 37;

const uint kQuotientStep = 38;  // a division that is exact where its result is a whole number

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

vec4 apply_step(uint kind, vec4 value, vec4 argument) {
  if (kind == kAddStep) return value + argument;
  if (kind == kMultiplyStep) return value * argument;
  if (kind == kSiluStep) return silu(value);
  if (kind == kGeluStep) return gelu(value);
  if (kind == kGeluTanhStep) return gelu_tanh(value);
  if (kind == kReluStep) return relu(value);
  if (kind == kLeakyReluStep) return leaky_relu(value, argument);
  if (kind == kPositivePartStep) return positive_part(value);
  if (kind == kSubtractStep) return value - argument;
  if (kind == kDivideStep) return value / argument;
  if (kind == kMaxStep) return max(value, argument);
  if (kind == kMinStep) return min(value, argument);
  if (kind == kPowerStep) return power(value, argument);
  if (kind == kAtan2Step) return atan(value, argument);
  if (kind == kExceedsStep) return exceeds(value, argument);
  if (kind == kEluStep) return elu(value, argument);
  if (kind == kAbsStep) return abs(value);
  if (kind == kSignStep) return sign(value);
  if (kind == kFloorStep) return floor(value);
  if (kind == kCeilStep) return ceil(value);
  if (kind == kRoundStep) return roundEven(value);
  if (kind == kTruncStep) return trunc(value);
  if (kind == kSqrtStep) return sqrt(value);
  if (kind == kRsqrtStep) return inversesqrt(value);
  if (kind == kExpStep) return exp(value);
  if (kind == kLogStep) return log(value);
  if (kind == kSinStep) return sin(value);
  if (kind == kCosStep) return cos(value);
  if (kind == kTanStep) return tan(value);
  if (kind == kAsinStep) return asin(value);
  if (kind == kAcosStep) return acos(value);
  if (kind == kAtanStep) return atan(value);
  if (kind == kTanhStep) return bounded_tanh(value);
  if (kind == kSigmoidStep) return sigmoid(value);
  if (kind == kSoftplusStep) return softplus(value);
  if (kind == kErfStep) return error_function(value);
  if (kind == kQuotientStep) return quotient(value, argument);
  return argument;
}

#endif
#endif
