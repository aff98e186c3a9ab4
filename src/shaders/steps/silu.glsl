vec4 times_sigmoid(vec4 value, vec4 of) {
  // The bound keeps the divisor within the range where Vulkan's division is accurate.
  return value / (1.0 + exp(min(-of, 80.0)));
}

vec4 silu(vec4 value) {
  return times_sigmoid(value, value);
}
