// Vulkan has no prefetch, so a kernel touches memory instead: it loads a word that it does not need.

// Zero, though no compiler can tell, and not known before `bits` is.
uint opaque_zero(const uint bits) {
  return bits & (end_item() >> 31);
}

// `value` as it is. A kernel passes some result through here, or its touches would be optimized away.
float after_touches(const float value, const uint touched) {
  return uintBitsToFloat(floatBitsToUint(value) | opaque_zero(touched));
}
