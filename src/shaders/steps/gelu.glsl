// erfc(z) for z >= 0, by Abramowitz and Stegun 7.1.26, to within 1.5e-7. `scale` multiplies it.
vec4 scaled_erfc(float scale, vec4 z) {
  vec4 t = 1.0 / (1.0 + 0.3275911 * z);
  vec4 series =
      t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return scale * series * exp(-z * z);
}

vec4 gelu(vec4 value) {
  vec4 tail = scaled_erfc(0.5, abs(value) * 0.70710678);
  return value * mix(1.0 - tail, tail, lessThan(value, vec4(0)));
}
