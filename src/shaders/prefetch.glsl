// Vulkan has no prefetch, so a kernel touches memory instead: it loads a word that it does not need.

uint touched = 0;

// Zero, though no compiler can tell, and not known before `bits` is.
uint opaque_zero(uint bits) {
  return bits & (p.end_item >> 31);
}

// `value` as it is. A kernel passes some result through here, or its touches would be optimized away.
float after_touches(float value) {
  return uintBitsToFloat(floatBitsToUint(value) | opaque_zero(touched));
}
