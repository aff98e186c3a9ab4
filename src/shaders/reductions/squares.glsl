// The mean of the squares, in second. Nothing cancels, so it needs no shift.

uint squares_rounds() {
  return 1;
}

bool squares_has_first_sum() {
  return false;
}

Summary squares_add(Summary sums, vec4 value, bvec4 counted) {
  vec4 term = mix(vec4(0), value, counted);
  return Summary(sums.shift, sums.first, fma(term, term, sums.second));
}

vec2 squares_means_of(vec3 tile, float shift) {
  return vec2(0, tile.z);
}

Summary squares_conclude(Summary means) {
  return Summary(vec4(0), vec4(0), means.second);
}

bvec4 squares_unsettled(Summary summary) {
  return bvec4(false);
}

// There is only rstd.
vec4 squares_statistic(Summary summary, float eps, uint which) {
  return inversesqrt(summary.second + eps);
}

vec4 squares_apply(Summary summary, float eps, vec4 value) {
  return value * squares_statistic(summary, eps, 1);
}
