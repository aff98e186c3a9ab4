// Mean and variance. The mean is shift + first, kept apart because one float cannot place it finely enough
// among values whose spread is tiny; the variance is second.
//
// Sums about a shift are accurate while the remaining mean is not large beside the spread. The third round's
// shift is the float nearest to the mean, which settles any row, even a constant one.

// The squared mean may be this many variances before cancellation costs more than two bits.
const float kTolerableOffset = 2.0;

Summary moments_gather(Summary sums, vec4 value, bvec4 counted) {
  vec4 term = mix(vec4(0), exact_difference(value, sums.shift), counted);
  return Summary(sums.shift, sums.first + term, fma(term, term, sums.second));
}

// The means, about `shift`, of a tile whose summary is `tile`.
vec2 moments_about(vec3 tile, float shift) {
  precise float deviation = (tile.x - shift) + tile.y;
  precise float square = deviation * deviation + tile.z;
  return vec2(deviation, square);
}

Summary moments_conclude(Summary means) {
  return Summary(means.shift, means.first, fma(-means.first, means.first, means.second));
}

bvec4 moments_unsettled(Summary summary) {
  return greaterThan(summary.first * summary.first, kTolerableOffset * summary.second);
}

// 0 is the mean, which is also the next round's shift, and 1 is rstd.
vec4 moments_statistic(Summary summary, uint which) {
  if (which == 0) return summary.shift + summary.first;
  // Rounding can leave the variance just below 0. A clamp would lose the NaN of a row with an infinity: max()
  // may drop it, and a compiler may turn a comparison and a select into max().
  return inverse_divisor(abs(summary.second));
}

vec4 moments_apply(Summary summary, vec4 value) {
  vec4 rstd = moments_statistic(summary, 1);
  // What remains of the mean is small beside the spread, so it can be scaled by itself. The shift cannot.
  return fma(exact_difference(value, summary.shift), rstd, -summary.first * rstd);
}
