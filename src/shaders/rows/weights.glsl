// Prefetches the weights, so that they arrive while the reduction runs (ordering.glsl).

uint touch_weights_at(Site site) {
  uint touched = 0;
  UNROLL for (uint slot = kFirstFreeSlot; slot < kSlotCount; ++slot) {
    if (field(slot, kWeightsField) != 0) touched |= fetch_one(slot, site);
  }
  return touched;
}

// Brings the tile's weights into the cache with one word from every 32 bytes, which takes an eighth of the
// registers that the weights themselves would.
uint touch_weights(Tile tile) {
  if (!HAS(kTouchesWeights)) return 0;
  if (!HAS(kWeightsByPosition))
    return touch_weights_at(entry_site(tile, 0)) | touch_weights_at(entry_site(tile, kQuads - 1));
  // This many neighbouring threads share 32 bytes, so each of them takes another unit.
  const uint sharers = 8 / kUnitPositions;
  uint touched = 0;
  UNROLL for (uint k = 0; k < kQuads; k += sharers << kPaired) {
    Site site = entry_site(tile, k);
    uint further = site.ahead + member_index() % sharers * kTeamSize * kUnitPositions;
    site.position = min(site.position + further, quantity(kRowLength) - 1);
    site.ahead = 0;
    touched |= touch_weights_at(site);
  }
  return touched;
}
