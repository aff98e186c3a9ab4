// A norm's weight and bias, and how their latency is hidden behind the reduction.

layout(constant_id = kWeightOffsetId) const float kWeightOffset = 0;

struct Affine {
  vec4 weight;
  vec4 bias;
};

Affine load_affine(uint k, Site site) {
  Affine affine = Affine(vec4(1), vec4(0));
  if (weight_present) affine.weight = weight_load(k, site);
  if (bias_present) affine.bias = bias_load(k, site);
  if (kWeightOffset != 0) affine.weight += kWeightOffset;
  return affine;
}

void touch_weights_at(Site site) {
  if (weight_present) touched |= weight_touch(site);
  if (bias_present) touched |= bias_touch(site);
}

// Brings the tile's weights into the cache with one word from every 32 bytes, which takes an eighth of the
// registers that the weights themselves would.
void touch_weights() {
  bool real;
  if (!HAS(kWeightsByPosition)) {
    touch_weights_at(entry_site(0, real));
    touch_weights_at(entry_site(kQuads - 1, real));
    return;
  }
  // This many neighbouring threads share 32 bytes, so each of them takes another unit.
  const uint sharers = 8 / kUnitPositions;
  UNROLL for (uint k = 0; k < kQuads; k += sharers << kPaired) {
    Site site = entry_site(k, real);
    site.position =
        min(site.position + site.step + member % sharers * kTeamSize * kUnitPositions, p.row_length - 1);
    site.step = 0;
    touch_weights_at(site);
  }
}
