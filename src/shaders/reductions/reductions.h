// The reductions of a row program. This file is both C++ and GLSL.
//
// A reduction gathers a row into two numbers, usually sums about a shift that starts at 0, and concludes a
// Summary from them. If that is unsettled, they are gathered again about a better shift. The summaries of a
// row's tiles merge in the same way. Where a function below does not name a reduction, the squares' serves.
#ifndef VKNORM_SHADERS_REDUCTIONS_H
#define VKNORM_SHADERS_REDUCTIONS_H

#ifdef __cplusplus
namespace vknorm::shader {
using uint = unsigned;
#endif

const uint kMoments = 0;
const uint kSquares = 1;
const uint kSoftmax = 2;
const uint kLogSoftmax = 3;
const uint kLargest = 4;   // of the magnitudes, to quantize by
const uint kResponse = 5;  // the squares of channels, which become their factors (rows/pool.glsl)
const uint kGiven = 6;     // none: operands hold the statistics, or there are none

// The bytes of kReductionId.
const uint kReductionByte = 0;
const uint kEpsModeByte = 1;
const uint kKeepsMeanByte = 2;
const uint kHasGainByte = 3;

// In the order of EpsMode.
const uint kEpsInside = 0;
const uint kEpsOutside = 1;
const uint kEpsFloor = 2;

#ifdef __cplusplus
}  // namespace vknorm::shader
#else

layout(constant_id = kReductionId) const uint kReductionBytes = 0;
const uint kReduction = kReductionBytes & 255;
const bool kExponentiates = (kReduction | 1) == kLogSoftmax;

const uint kMaxRounds = 3;

// A lane for each of four rows, or four times the same.
struct Summary {
  vec4 shift;
  vec4 first;
  vec4 second;
};

// clang-format off
#include "sums.glsl"
#include "moments.glsl"
#include "squares.glsl"
#include "exponentials.glsl"
#include "largest.glsl"
// clang-format on

uint reduction_rounds() {
  return kReduction == kMoments ? kMaxRounds : 1;
}

bool reduction_has_first() {
  return kReduction == kMoments || kExponentiates;
}

// The two numbers of no elements.
vec2 nothing_gathered() {
  return vec2(kExponentiates ? kLowestFloat : 0, 0);
}

// `gathered` with the lanes of `value` that are counted.
Summary gather(Summary gathered, vec4 value, bvec4 counted) {
  if (kReduction == kMoments) return moments_gather(gathered, value, counted);
  if (kExponentiates) return exponentials_gather(gathered, value, counted);
  if (kReduction == kLargest) return largest_gather(gathered, value, counted);
  return squares_gather(gathered, value, counted);
}

// Combines what two threads have gathered. Either order gives the same bits.
vec2 join(vec2 a, vec2 b) {
  if (kExponentiates) return exponentials_join(a, b);
  return kReduction == kLargest ? vec2(0, larger(a.y, b.y)) : a + b;
}

#if SUBGROUPS >= 1
vec2 join_subgroup(vec2 own) {
  if (kReduction == kLargest) return vec2(0, uintBitsToFloat(subgroupMax(floatBitsToUint(own.y))));
  if (!kExponentiates) return subgroupAdd(own);
  float peak = subgroupMax(own.x);
  return vec2(peak, subgroupAdd(own.y * exp(own.x - peak)));
}
#endif

// Adds a tile's summary, which has `weight` in its group's means: they are weighed as they go, since the
// squares of a billion large values would overflow. `lost` is add_compensated's.
void gather_partial(vec3 partial, float weight, float shift, inout vec2 total, inout vec2 lost) {
  if (kExponentiates) {
    exponentials_gather_partial(partial.yz, total, lost);
  } else if (kReduction == kLargest) {
    total = join(total, partial.yz);
  } else {
    vec2 means = kReduction == kMoments ? moments_about(partial, shift) : vec2(0, partial.z);
    add_compensated(means, weight, total, lost);
  }
}

// Turns what a team has gathered into a summary. `weight` is one over the count.
Summary conclude(Summary gathered, float weight) {
  if (kExponentiates || kReduction == kLargest) return gathered;
  vec4 second = gathered.second * weight;
  if (kReduction != kMoments) return Summary(vec4(0), vec4(0), second);
  return moments_conclude(Summary(gathered.shift, gathered.first * weight, second));
}

bvec4 unsettled(Summary summary) {
  return kReduction == kMoments ? moments_unsettled(summary) : bvec4(false);
}

// 0 is the mean, and 1 is rstd or the scale of a quantized row.
vec4 statistic(Summary summary, uint which) {
  if (kReduction == kMoments) return moments_statistic(summary, which);
  if (kReduction == kLargest) return summary.second * (1.0 / kLargestInt8);
  return kReduction == kSquares ? inverse_divisor(summary.second) : summary.second;
}

vec4 apply_summary(Summary summary, vec4 value) {
  if (kExponentiates) return exponentials_apply(summary, value, kReduction == kLogSoftmax);
  if (kReduction == kLargest) return value * int8_factor(summary.second);
  bool centres = constant_byte(kReductionId, kKeepsMeanByte) == 0;
  if (kReduction == kMoments && centres) return moments_apply(summary, value);
  if (kReduction == kGiven && centres) value = exact_difference(value, summary.shift);
  return value * statistic(summary, 1);
}

#endif
#endif
