vec4 leaky_relu(vec4 value, vec4 slope) {
  return mix(value, value * slope, lessThan(value, vec4(0)));
}
