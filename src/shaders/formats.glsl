// Between fp32 and stored bits. A raw quad is four words of f32, or two words of 16-bit data in xy.

vec4 widen(uvec4 raw, uint type) {
  if (type == kF16) return vec4(unpackHalf2x16(raw.x), unpackHalf2x16(raw.y));
  if (type == kBf16) raw = uvec4(raw.x << 16, raw.x & 0xffff0000u, raw.y << 16, raw.y & 0xffff0000u);
  return uintBitsToFloat(raw);
}

uvec4 narrow(vec4 value, uint type) {
  if (type == kF16) return uvec4(packHalf2x16(value.xy), packHalf2x16(value.zw), 0, 0);
  uvec4 bits = floatBitsToUint(value);
  if (type == kF32) return bits;
  // Rounds to nearest even by adding 0x7fff last places of fp32, and one more if bf16's last bit is set. In
  // floating point that leaves NaNs and infinities alone, and each step is exact in any order.
  const float last_place = 1.0 / (1 << 23);
  vec4 power = uintBitsToFloat(bits & 0xff800000u);
  vec4 power_and_parity = uintBitsToFloat(bits & 0xff810000u);
  vec4 raised = fma(power, vec4((0x7fff - 128) * last_place), value);
  bits = floatBitsToUint(fma(power_and_parity, vec4(128 * last_place), raised));
  return uvec4((bits.xz >> 16) | (bits.yw & 0xffff0000u), 0, 0);
}

uvec4 raw_from_elements(uvec4 elements, uint type) {
  return type == kF32 ? elements : uvec4(elements.xz | (elements.yw << 16), 0, 0);
}

uvec4 elements_from_raw(uvec4 raw, uint type) {
  return type == kF32 ? raw : uvec4(raw.x & 0xffffu, raw.x >> 16, raw.y & 0xffffu, raw.y >> 16);
}

// The four words that start `phase` words into `low` and continue in `high`.
uvec4 shift_words(uvec4 low, uvec4 high, uint phase) {
  bool by_two = (phase & 2) != 0;
  uvec4 head = by_two ? uvec4(low.zw, high.xy) : low;
  uint next = by_two ? high.z : high.x;
  return (phase & 1) != 0 ? uvec4(head.yzw, next) : head;
}
