// The activations that a norm can end with.

vec4 times_sigmoid(vec4 value, vec4 of) {
  // The bound keeps the divisor within the range where Vulkan's division is accurate. Beyond it, the sigmoid
  // counts as 0.
  return value * step(-80.0, of) / (1.0 + exp(min(-of, 80.0)));
}

vec4 silu(vec4 value) {
  return times_sigmoid(value, value);
}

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

// (1 + tanh(u)) / 2 is sigmoid(2 u), and the first constant is 2 sqrt(2 / pi).
vec4 gelu_tanh(vec4 value) {
  return times_sigmoid(value, 1.5957691216 * value * (1.0 + 0.044715 * value * value));
}

// Not max(), which may or may not drop a NaN.
vec4 relu(vec4 value) {
  return mix(value, vec4(0), lessThan(value, vec4(0)));
}

// The same, but a NaN becomes 0, as in ncnn.
vec4 positive_part(vec4 value) {
  return mix(vec4(0), value, greaterThan(value, vec4(0)));
}

vec4 leaky_relu(vec4 value, vec4 slope) {
  return mix(value, value * slope, lessThan(value, vec4(0)));
}
