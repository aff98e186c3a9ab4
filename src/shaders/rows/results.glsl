// From a held tile and its group's summary to the stored results.

float eps() {
  return uintBitsToFloat(quantity(kFactor));
}

void store_statistics(Tile tile, Summary summary) {
  UNROLL for (uint lane = 0; lane < kRowsPerItem; ++lane) {
    Site site = Site(tile.outer + uvec4(lane, 0, 0, 0), 0, 0, 0, true, true);
    if (HAS(kChannelRows)) {
      uvec2 place = place_of_row(tile.row) + uvec2(lane, 0);
      site.outer = uvec4(group_of_channel(place.x), place.y, 0, 0);
      site.real = site.outer.x * quantity(kGroupChannels) == place.x;
    }
    UNROLL for (uint which = 0; which < 2; ++which) {
      vec4 value = vec4(REDUCTION(statistic, (summary, eps(), which))[lane]);
      if (statistic_slot(which) != kNoSlot) store(statistic_slot(which), site, value, value, false);
    }
  }
}

// The quads are stored from wherever the last exchange left them.
void transform_and_store(Tile tile, vec4 values[kQuads], bool wanted) {
  run_butterflies(values);
  uint window = window_after(kExchanges);
  uint first = first_held_unit(tile) + (thread_part(window) >> kPaired) % kHeldUnits;
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    uint further = quad_part(k, window) >> kPaired;
    Site site = Site(tile.outer, first * kUnitPositions, further * kUnitPositions, k & kPaired,
                     kLanes == kSingle, wanted && first + further < tile.body_units);
    store(kOutput, site, values[k], values[k - site.second], false);
  }
}

// The steps of a thread's quads share one copy of their code, and the quads move up a place each time.
void finish_in_turns(Tile tile, uvec4 held[kEntries], Summary summary, bool wanted) {
  vec4 values[kQuads];
  // Were they equal, the specializer would go through the loop once for each to learn that it changes.
  UNROLL for (uint k = 0; k < kQuads; ++k) values[k] = uintBitsToFloat(uvec4(k));
  ROLLED for (uint turn = 0; turn < kQuads; ++turn) {
    Tile part = in_lap(tile, tile.lap + turn * kTeamSize);
    if (HAS(kTakesLaps)) load_tile(part, held);
    Site site = entry_site(part, 0);
    site.real = site.real && wanted;
    vec4 reduced = held_value(held[0], 0);
    vec4 value = run_steps(kStepsBefore, kStepsAfter, REDUCTION(apply, (summary, eps(), reduced)), site);
    if (sum_slot() != kNoSlot) store(sum_slot(), site, reduced, reduced, true);
    UNROLL for (uint k = 1; k < kQuads; ++k) {
      held[k - 1] = held[k];
      values[k - 1] = values[k];
    }
    values[kQuads - 1] = value;
  }
  transform_and_store(tile, values, wanted);
}

void finish_entries(Tile tile, uvec4 held[kEntries], Summary summary, uint touched, bool wanted, uint first,
                    uint end) {
  if (kTransforms && HAS(kRollsRounds) && first == 0) {
    finish_in_turns(tile, held, summary, wanted);
    return;
  }
  uint zero = packing_zero(REDUCTION(statistic, (summary, eps(), 1)).x);
  vec4 values[kQuads];
  UNROLL for (uint k = first; k < end; ++k) {
    Site site = entry_site(tile, k);
    site.real = site.real && wanted;
    if (kTransforms && k > 0) site.position += late_zero(values[k - 1].w);
    vec4 reduced = held_value(held[k], zero);
    // The steps reuse these loads. Begun later, they made f32 rows of 32768 a third slower on Hopper.
    if (!kTransforms || !has_quirk(kHoists)) {
      UNROLL for (uint index = 0; index < kStepsAfter; ++index) step_argument(kStepsBefore + index, site);
    }
    vec4 value = run_steps(kStepsBefore, kStepsAfter, REDUCTION(apply, (summary, eps(), reduced)), site);
    if (k + 1 == kEntries) value.x = after_touches(value.x, touched);
    if (k < kQuads) values[k] = value;
    if (sum_slot() != kNoSlot)
      store(sum_slot(), site, reduced, held_value(held[k - site.second], zero), true);
    if (!kTransforms && !kStaged)
      store(kOutput, site, value, site.second != 0 ? values[k - 1] : value, false);
  }
  if (kStaged) store_staged_tile(values);
  if (kTransforms && first == 0) transform_and_store(tile, values, wanted);
}

void finish_lap(const Tile tile, const Summary summary, const bool wanted) {
  uvec4 held[kEntries];
  load_tile(tile, held);
  finish_entries(tile, held, summary, 0, wanted, 0, kQuads);
  if (kExchangesQuads) barrier();  // The next lap's exchange starts from another window.
}

// `wanted` is false for a team without an item, which stays for the barriers of a transform or of staging.
void finish_tile(Tile tile, uvec4 held[kEntries], Summary summary, uint touched, bool wanted) {
  if (HAS(kTakesLaps)) FOR_EACH_LAP(tile, kQuads) finish_lap(in_lap(tile, lap), summary, wanted);
  finish_entries(tile, held, summary, touched, wanted, HAS(kTakesLaps) ? kQuads : 0, kEntries);
  if ((statistic_slot(0) != kNoSlot || statistic_slot(1) != kNoSlot) && wanted && member_index() == 0 &&
      tile.index == 0) {
    store_statistics(tile, summary);
  }
}
