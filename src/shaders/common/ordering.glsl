// Ways to keep a compiler from reordering or dropping work. Vulkan has no prefetch, for example, so a kernel
// "touches" memory instead: it loads a word that it does not need, and must then appear to use it.

// Always 0, since there are under 2^31 items. A compiler cannot know that, so whatever uses the result must
// wait for `bits`.
uint opaque_zero(const uint bits) {
  return bits & (end_item() >> 31);
}

// Zero. Added to an address, it keeps a compiler from computing that address, and holding it in a register,
// before `result` is there.
uint late_zero(const float result) {
  return has_quirk(kHoists) ? opaque_zero(floatBitsToUint(result)) : 0;
}

// MoltenVK compiles with fast math, and makes `precise` slow. There, this hides how a value was computed, so
// that no later arithmetic is regrouped with it.
vec4 kept_apart(vec4 value) {
  return has_quirk(kAvoidsPrecise) ? uintBitsToFloat(floatBitsToUint(value) ^ opaque_zero(1)) : value;
}

// a - b, in a way that no compiler regroups with the arithmetic that follows.
vec4 exact_difference(vec4 a, vec4 b) {
  if (has_quirk(kAvoidsPrecise)) return kept_apart(a - b);
  precise vec4 difference = a - b;
  return difference;
}

// Returns `value` unchanged. A kernel passes some result through here, so that its touches are not optimized
// away.
float after_touches(const float value, const uint touched) {
  return uintBitsToFloat(floatBitsToUint(value) | opaque_zero(touched));
}
