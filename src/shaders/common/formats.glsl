// Between fp32 and stored bits. A raw quad is four words of f32, or two words of 16-bit data in xy. Int8,
// which is only written, is one word in x.

vec4 widen(uvec4 raw, uint type) {
  if (type == kF16) return vec4(unpackHalf2x16(raw.x), unpackHalf2x16(raw.y));
  if (type == kBf16) raw = uvec4(raw.x << 16, raw.x & 0xffff0000u, raw.y << 16, raw.y & 0xffff0000u);
  return uintBitsToFloat(raw);
}

// To nearest even. Adding a power of two 13 places up leaves the f16's significand in the lowest bits of a
// float, and its exponent above them.
uvec2 round_to_f16(vec4 value) {
  uvec4 bits = floatBitsToUint(value);
  uvec4 size = min(bits & 0x7fffffffu, floatBitsToUint(65536.0));
  uvec4 power = max(size & 0x7f800000u, floatBitsToUint(1.0 / 16384));
  uvec4 raised = floatBitsToUint(fma(uintBitsToFloat(power), vec4(8192), uintBitsToFloat(size)));
  uvec4 halves =
      mix((raised >> 13) + raised - (126 << 10), uvec4(0x7e00), greaterThan(bits << 1, uvec4(0xff000000u)));
  return (halves.xz & 0xffffu) | (halves.yw << 16) | ((bits.xz >> 16) & 0x8000u) | (bits.yw & 0x80000000u);
}

// Sums of 16-bit values often fall halfway between two bf16s, and must go to the even one or they drift. A
// normalized value gets there only by chance, so it may go away from zero, which takes half the work.
uvec4 narrow(vec4 value, uint type, bool ties_to_even) {
  if (type == kI8) {
    // Beside 1.5 * 2^23, the last place is 1.
    uvec4 bytes = floatBitsToUint(value + 12582912.0);
    uint word = bitfieldInsert(bitfieldInsert(bytes.x, bytes.y, 8, 8), bytes.z, 16, 8);
    return uvec4(bitfieldInsert(word, bytes.w, 24, 8), 0, 0, 0);
  }
  if (type == kF16 && has_quirk(kRoundsF16ByHand)) return uvec4(round_to_f16(value), 0, 0);
  if (type == kF16) return uvec4(packHalf2x16(value.xy), packHalf2x16(value.zw), 0, 0);
  uvec4 bits = floatBitsToUint(value);
  if (type == kF32) return bits;
  // Adds 0x8000 last places of fp32, or one fewer if the bf16 is even already, and truncates. In floating
  // point that leaves NaNs and infinities alone, and each step is exact in any order.
  const float last_place = 1.0 / (1 << 23);
  vec4 power = uintBitsToFloat(bits & 0xff800000u);
  vec4 raised = fma(power, vec4((ties_to_even ? 0x7fff - 128 : 0x8000) * last_place), value);
  if (ties_to_even) raised = fma(uintBitsToFloat(bits & 0xff810000u), vec4(128 * last_place), raised);
  bits = floatBitsToUint(raised);
  return uvec4((bits.xz >> 16) | (bits.yw & 0xffff0000u), 0, 0);
}

uvec4 raw_from_elements(uvec4 elements, uint type) {
  return type == kF32 ? elements : uvec4(elements.xz | (elements.yw << 16), 0, 0);
}

uvec4 elements_from_raw(uvec4 raw, uint type) {
  if (type == kI8) return raw.xxxx >> uvec4(0, 8, 16, 24) & 255;
  return type == kF32 ? raw : uvec4(raw.x & 0xffffu, raw.x >> 16, raw.y & 0xffffu, raw.y >> 16);
}

// The four words that start `phase` words into `low` and continue in `high`.
uvec4 shift_words(uvec4 low, uvec4 high, uint phase) {
  bool by_two = (phase & 2) != 0;
  uvec4 head = by_two ? uvec4(low.zw, high.xy) : low;
  uint next = by_two ? high.z : high.x;
  return (phase & 1) != 0 ? uvec4(head.yzw, next) : head;
}
