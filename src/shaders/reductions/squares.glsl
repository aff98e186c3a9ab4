// The mean of the squares, in second. Nothing cancels, so it needs no shift.

Summary squares_gather(Summary sums, vec4 value, bvec4 counted) {
  vec4 term = mix(vec4(0), value, counted);
  return Summary(sums.shift, sums.first, fma(term, term, sums.second));
}
