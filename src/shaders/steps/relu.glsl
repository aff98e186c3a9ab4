// Not max(), which may or may not drop a NaN.
vec4 relu(vec4 value) {
  return mix(value, vec4(0), lessThan(value, vec4(0)));
}

vec4 positive_part(vec4 value) {
  return mix(vec4(0), value, greaterThan(value, vec4(0)));
}
