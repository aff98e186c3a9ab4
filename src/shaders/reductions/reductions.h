// The reductions of a row program. This file is both C++ and GLSL.
//
// A reduction takes up to two sums of a row about a shift, which starts at 0, and concludes a Summary from
// their means. If that is unsettled, the sums are taken again about a better shift. The summaries of a row's
// tiles merge in the same way.
#ifndef VKNORM_SHADERS_REDUCTIONS_H
#define VKNORM_SHADERS_REDUCTIONS_H

#ifdef __cplusplus
namespace vknorm::shader {
using uint = unsigned;
#endif

const uint kMoments = 0;
const uint kSquares = 1;

#ifdef __cplusplus
}  // namespace vknorm::shader
#else

layout(constant_id = kReductionId) const uint kReduction = 0;

const uint kMaxRounds = 3;

// A lane for each of four rows, or four times the same.
struct Summary {
  vec4 shift;
  vec4 first;
  vec4 second;
};

#include "moments.glsl"
#include "squares.glsl"

#define REDUCTION(function, arguments) \
  (kReduction == kMoments ? moments_##function arguments : squares_##function arguments)

#define reduction_rounds() REDUCTION(rounds, ())
#define reduction_has_first_sum() REDUCTION(has_first_sum, ())

#endif
#endif
