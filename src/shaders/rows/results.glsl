// Normalizes a tile with its group's summary, runs the steps that follow, and stores the results.

// Runs the steps that mix a block's elements, and stores the quads. A rotation moves quads between threads,
// so their sites are worked out anew.
void finish_blocks(Tile tile, vec4 values[kQuads], bool wanted) {
  if (kRopeDistance != 0) embed_positions(tile, values);
  run_butterflies(values);
  uint window = window_after(kExchanges);
  uint first = first_held_unit(tile) + (thread_part(window) >> kPaired) % kHeldUnits;
  Site sites[kQuads];
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    uint further = quad_part(k, window) >> kPaired;
    sites[k] = Site(tile.outer, first * kUnitPositions, further * kUnitPositions, k & kPaired,
                    kLanes == kSingle, wanted && first + further < tile.body_units);
    if (HAS(kDealsHalves)) {
      sites[k] = entry_site(tile, k);
      sites[k].real = sites[k].real && wanted;
    }
  }
  if (kQuantBlock != 0) quantize(sites, values, window);
  UNROLL for (uint k = 0; k < kQuads; ++k) store(kOutput, sites[k], values[k], values[k & ~kPaired], false);
}

// For small kernels: one copy of the steps' code serves all of a thread's quads. Arrays can be indexed only
// by constants, so each turn works on the first quad and then moves all of them up by one place.
void finish_in_turns(Tile tile, uvec4 held[kEntries], Summary summary, bool wanted) {
  vec4 values[kQuads];
  // Any distinct values will do. If they started equal, the specializer would need one pass over the loop for
  // each, to learn that it changes.
  UNROLL for (uint k = 0; k < kQuads; ++k) values[k] = uintBitsToFloat(uvec4(k));
  ROLLED for (uint turn = 0; turn < kQuads; ++turn) {
    Tile part = in_lap(tile, tile.lap + turn * kTeamSize);
    if (HAS(kTakesLaps)) load_tile(part, held);
    Site site = entry_site(part, 0);
    site.real = site.real && wanted;
    vec4 reduced = held_value(held[0], 0);
    vec4 value = run_steps_after(summary, reduced, site);
    if (sum_slot() != kNoSlot) store(sum_slot(), site, reduced, reduced, true);
    UNROLL for (uint k = 1; k < kQuads; ++k) {
      held[k - 1] = held[k];
      values[k - 1] = values[k];
    }
    values[kQuads - 1] = value;
  }
  finish_blocks(tile, values, wanted);
}

void finish_entries(Tile tile, uvec4 held[kEntries], Summary summary, uint touched, bool wanted, uint first,
                    uint end) {
  if (HAS(kHoldsBlocks) && HAS(kRollsRounds) && first == 0) {
    finish_in_turns(tile, held, summary, wanted);
    return;
  }
  uint zero = packing_zero(statistic(summary, 1).x);
  vec4 values[kQuads];
  UNROLL for (uint k = first; k < end; ++k) {
    Site site = entry_site(tile, k);
    site.real = site.real && wanted;
    if (HAS(kHoldsBlocks) && k > 0) site.position += late_zero(values[k - 1].w);
    vec4 reduced = held_value(held[k], zero);
    // Start loading the operands now; the steps then reuse these loads. Started later, they made f32 rows of
    // 32768 a third slower on an H100.
    if (!HAS(kHoldsBlocks) || !has_quirk(kHoists)) {
      UNROLL for (uint index = 0; index < kStepsAfter; ++index) step_operand(kStepsBefore + index, site);
    }
    vec4 value = run_steps_after(summary, reduced, site);
    if (k + 1 == kEntries) value.x = after_touches(value.x, touched);
    if (k < kQuads) values[k] = value;
    if (sum_slot() != kNoSlot)
      store(sum_slot(), site, reduced, held_value(held[k - site.second], zero), true);
    if (!HAS(kHoldsBlocks) && !kStaged)
      store(kOutput, site, value, site.second != 0 ? values[k - 1] : value, false);
    if (HAS(kFillsBorders)) store_borders(site, value);
  }
  if (kStaged) store_staged_tile(values);
  if (HAS(kHoldsBlocks) && first == 0) finish_blocks(tile, values, wanted);
}

void finish_lap(const Tile tile, const Summary summary, const bool wanted) {
  uvec4 held[kEntries];
  load_tile(tile, held);
  finish_entries(tile, held, summary, 0, wanted, 0, kQuads);
}

// `wanted` is false for a team without an item, which stays for the barriers of blocks or of staging.
void finish_tile(Tile tile, uvec4 held[kEntries], Summary summary, uint touched, bool wanted) {
  const bool stores = field(kOutput, kAccessField) != kAbsent || sum_slot() != kNoSlot;
  if (HAS(kTakesLaps) && stores) {
    apply_summary(summary, vec4(0));  // Computes its factors before the loop, which reuses them.
    FOR_EACH_LAP(tile, kQuads) finish_lap(in_lap(tile, lap), summary, wanted);
  }
  finish_entries(tile, held, summary, touched, wanted, HAS(kTakesLaps) ? kQuads : 0, kEntries);
  if (kReduction == kGiven || (statistic_slot(0) == kNoSlot && statistic_slot(1) == kNoSlot)) return;
  if (wanted && member_index() == 0 && tile.index == 0) store_statistics(tile, summary);
}
