vec4 add(vec4 value, vec4 argument) {
  return value + argument;
}
