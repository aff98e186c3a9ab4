// Softmax in one sweep. First is a peak, one of the largest values so far, and second is the sum of
// exp(value - peak).

const float kLowestFloat = -3.402823466e38;  // not -inf, from which -inf could not be subtracted

// The peak moves only to a value that exceeds it by this much. The sum then shrinks each time, and with it
// the error of the earlier moves, which along a gentle slope would add up.
const float kPeakSlack = 4.0;

// The value less the peak. In a lane that is not counted, it is so low that its exponential is 0.
vec4 excess_over(vec4 peak, vec4 value, bvec4 counted) {
  return mix(vec4(-200), exact_difference(value, peak), counted);
}

// Each lane has its own peak, and one exponential serves either the value or the sum so far.
Summary gather_across(Summary gathered, vec4 value, bvec4 counted) {
  vec4 excess = excess_over(gathered.first, value, counted);
  bvec4 moves = greaterThan(excess, vec4(kPeakSlack));
  vec4 power = exp(mix(excess, -excess, moves));
  return Summary(gathered.shift, mix(gathered.first, value, moves),
                 mix(gathered.second + power, fma(gathered.second, power, vec4(1)), moves));
}

// The lanes share their peak, which seldom moves.
Summary gather_along(Summary gathered, vec4 value, bvec4 counted) {
  // An edge fills all lanes with its one element.
  float top = max(max(value.x, value.y), max(value.z, value.w));
  float peak = gathered.first.x;
  vec4 sum = gathered.second;
  if (all(bvec2(counted.x, top > peak + kPeakSlack))) {
    sum *= exp(peak - top);
    peak = top;
  }
  return Summary(gathered.shift, vec4(peak), sum + exp(excess_over(vec4(peak), value, counted)));
}

Summary exponentials_gather(Summary gathered, vec4 value, bvec4 counted) {
  return kLanes == kAcross ? gather_across(gathered, value, counted) : gather_along(gathered, value, counted);
}

vec2 exponentials_join(vec2 a, vec2 b) {
  vec2 high = a.x > b.x ? a : b;
  vec2 low = a.x > b.x ? b : a;
  // No driver has to make exp(0) exactly 1.
  return vec2(high.x, fma(low.y, a.x == b.x ? 1.0 : exp(low.x - high.x), high.y));
}

void exponentials_gather_partial(vec2 partial, inout vec2 total, inout vec2 lost) {
  float excess = partial.x - total.x;
  bool moves = excess > kPeakSlack;
  float power = exp(moves ? -excess : excess);
  total = moves ? vec2(partial.x, total.y * power) : total;
  lost = moves ? vec2(0) : lost;
  add_compensated(vec2(0, partial.y), moves ? 1.0 : power, total, lost);
}

vec4 exponentials_apply(Summary summary, vec4 value, bool logarithm) {
  // As in PyTorch, a row with +inf, or with only -inf, is NaN throughout. So is one whose sum is.
  uvec4 sum_bits = floatBitsToUint(summary.second);
  uvec4 nan = mix(uvec4(0), uvec4(0x7fc00000u), greaterThanEqual(sum_bits - 1, uvec4(0x7f7fffffu)));
  nan = mix(nan, uvec4(0x7fc00000u), equal(floatBitsToUint(summary.first), uvec4(0x7f800000u)));
  vec4 term = uintBitsToFloat(floatBitsToUint(logarithm ? log(summary.second) : 1.0 / summary.second) | nan);
  vec4 excess = exact_difference(value, summary.first);
  return logarithm ? exact_difference(excess, term) : exp(excess) * term;
}
