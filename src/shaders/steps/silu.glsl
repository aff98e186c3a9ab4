vec4 times_sigmoid(vec4 value, vec4 of) {
  // The bound keeps the divisor within the range where Vulkan's division is accurate. Beyond it, the sigmoid
  // counts as 0.
  return value * step(-80.0, of) / (1.0 + exp(min(-of, 80.0)));
}

vec4 silu(vec4 value) {
  return times_sigmoid(value, value);
}
