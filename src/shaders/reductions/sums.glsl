// What the reductions that take sums have in common.

float eps() {
  return uintBitsToFloat(quantity(kFactor));
}

// The larger of two values that are not negative. Unlike max(), it keeps a NaN.
#define larger(a, b) uintBitsToFloat(max(floatBitsToUint(a), floatBitsToUint(b)))

// Turns a mean square into rstd. Where the sum should have been divided by something other than the count,
// the planner has scaled eps to match, and the gain makes up the rest.
vec4 inverse_divisor(vec4 square) {
  uint mode = constant_byte(kReductionId, kEpsModeByte);
  vec4 inverse = mode == kEpsInside    ? inversesqrt(square + eps())
                 : mode == kEpsOutside ? 1.0 / (sqrt(square) + eps())
                                       : 1.0 / larger(sqrt(square), vec4(eps()));
  return constant_byte(kReductionId, kHasGainByte) != 0 ? inverse * uintBitsToFloat(quantity(kGain))
                                                        : inverse;
}

// Kahan's sum, since a thread may add thousands of partials.
void add_compensated(vec2 value, float weight, inout vec2 total, inout vec2 lost) {
  precise vec2 term = value * weight - lost;
  precise vec2 next = total + term;
  precise vec2 excess = (next - total) - term;
  lost = mix(excess, vec2(0), isinf(next));
  total = next;
}
