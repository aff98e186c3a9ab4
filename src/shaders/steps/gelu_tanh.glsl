// (1 + tanh(u)) / 2 is sigmoid(2 u), and the first constant is 2 sqrt(2 / pi).
vec4 gelu_tanh(vec4 value) {
  return times_sigmoid(value, 1.5957691216 * value * (1.0 + 0.044715 * value * value));
}
