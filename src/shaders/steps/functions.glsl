// Functions that GLSL lacks, or leaves undefined for some arguments.

// As in C. GLSL's is undefined for a negative base, and for 0 to the power of 0.
vec4 power(vec4 base, vec4 exponent) {
  vec4 magnitude = pow(abs(base), exponent);
  vec4 not_a_number = vec4(uintBitsToFloat(0x7fc00000u));
  vec4 of_negative = mix(not_a_number, magnitude, equal(floor(exponent), exponent));
  of_negative = mix(of_negative, -magnitude, equal(fract(0.5 * exponent), vec4(0.5)));
  return mix(mix(magnitude, of_negative, lessThan(base, vec4(0))), vec4(1), equal(exponent, vec4(0)));
}

// Vulkan's division may be off by 2.5 units in the last place. One correction makes a whole result exact.
vec4 quotient(vec4 dividend, vec4 divisor) {
  vec4 first = dividend / divisor;
  vec4 corrected = first + fma(-first, divisor, dividend) / divisor;
  return mix(corrected, first, isnan(corrected));
}

// 1 where the value is greater than the bound, and else 0.
vec4 exceeds(vec4 value, vec4 bound) {
  return mix(vec4(0), vec4(1), greaterThan(value, bound));
}

vec4 elu(vec4 value, vec4 alpha) {
  return mix(alpha * (exp(value) - 1.0), value, greaterThan(value, vec4(0)));
}

// Some drivers divide one exponential by another, which gives NaN where both overflow.
vec4 bounded_tanh(vec4 value) {
  return tanh(clamp(value, -10.0, 10.0));
}

vec4 sigmoid(vec4 value) {
  return times_sigmoid(vec4(1), value);
}

// log(1 + exp(value)), in a form that cannot overflow.
vec4 softplus(vec4 value) {
  return max(value, 0.0) + log(1.0 + exp(-abs(value)));
}

vec4 error_function(vec4 value) {
  return sign(value) * (1.0 - scaled_erfc(1.0, abs(value)));
}
