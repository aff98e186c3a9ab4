vec4 multiply(vec4 value, vec4 argument) {
  return value * argument;
}
