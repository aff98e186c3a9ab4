// Not max(), which may drop a NaN.
vec4 relu(vec4 value) {
  return mix(value, vec4(0), lessThan(value, vec4(0)));
}
