// A split group read once: each team keeps its tile, publishes its partial and awaits the others.
//
// Vulkan does not promise that workgroups run at the same time, so the wait is bounded. A team that runs out
// of patience drops its own tile, computes the missing partials with the very same instructions (hence the
// same bits), and loads its own tile again.

layout(constant_id = kPollsId) const uint kPolls = 0;
layout(constant_id = kLookAheadId) const uint kLookAhead = 0;  // in items; 0 for not at all

const uint kTouchBytes = 64;  // what one touch brings from memory
const uint kNoneMissing = 0xffffffffu;

shared uint first_missing[kLocalSize / kTeamSize];
shared uint helped_lanes[kLocalSize / kTeamSize];  // a bit for each whose group has a partial from a helper
shared bool any_missing;
shared bool any_late;

// The last one stands in for those past the end.
uint kept_partial(Share share, uint k) {
  return min(share.first + k * share_stride(), share.end - 1);
}

// Notes the lowest partial that is still missing after each thread has looked `polls` more times.
void await_partials(inout Share share, uint nonces[kMaxKeptPartials], uint polls) {
  uint missing = share.first < share.end ? 0 : kNoneMissing;
  bool helped = false;
  ROLLED for (uint poll = 0; poll <= polls && missing != kNoneMissing; ++poll) {
    missing = kNoneMissing;
    helped = false;
    UNROLL for (uint k = 0; k < kKeptPartials; ++k) {
      Sighting seen = look_at(kept_partial(share, k), nonces[k]);
      share.kept[k] = seen.bits;
      missing = min(missing, seen.is_sealed ? kNoneMissing : kept_partial(share, k));
      helped = any(bvec2(helped, !seen.by_owner));
    }
  }
  if (helped) atomicOr(helped_lanes[team_index()], 1u << share.lane);
  if (missing != kNoneMissing) {
    atomicMin(first_missing[team_index()], missing);
    any_missing = true;
  }
  barrier();
}

// The inverse of locate_tile.
uint item_of_partial(uint partial) {
  uint index = partial - quantity(kPartialsOffset);
  uint tiles = quantity(kTileCount);
  uint items_beside = HAS(kInterleaved) ? quantity(kOuterSize) / kRowsPerItem : 1;
  uint rows = index / tiles / kRowsPerItem;
  return (rows / items_beside * tiles + index % tiles) * items_beside + rows % items_beside;
}

// Of the tile that the team has just summed in its owner's stead.
void help(Tile tile, Summary summary, Share share, uint nonces[kMaxKeptPartials], uint missing) {
  memoryBarrierBuffer();
  barrier();
  bool is_mine = false;
  uint nonce = 0;
  UNROLL for (uint k = 0; k < kKeptPartials; ++k) {
    if (kept_partial(share, k) == missing) {
      is_mine = true;
      nonce = nonces[k];
    }
  }
  if (is_mine) {
    uint lane = (missing - partial_of(tile, 0)) / quantity(kTileCount);
    publish_for_owner(missing, nonce, partial_bits(summary, lane, tile_positions(tile)));
    memoryBarrierBuffer();
  }
}

// While a workgroup waits, the memory would be idle. So once `after` is known, it touches the tile of a
// workgroup that has yet to start, which then finds its input in the cache.
void touch_later_tile(uint item, float after, inout uint touched) {
  if (kLookAhead != 0 && item + kLookAhead < end_item()) {
    Tile tile = locate_tile(item + kLookAhead);
    uint step = kTouchBytes / ((type_of(kInput) == kF32 ? 16 : 8) << kPaired);
    uint first = tile.index * kHeldUnits + opaque_zero(floatBitsToUint(after));
    UNROLL for (uint done = 0; done < kHeldUnits; done += kTeamSize * step) {
      uint unit = min(first + min(done + member_index() * step, kHeldUnits - 1), tile.body_units - 1);
      Site site = Site(tile.outer, tile.head + unit * kUnitPositions, 0, 0, true, true);
      touched |= fetch_one(kInput, site);
      UNROLL for (uint index = 0; index < kStepsBefore; ++index) {
        if (step_slot(index) != kNoSlot) touched |= fetch_one(step_slot(index), site);
      }
    }
  }
}

// Returns with the item's own tile loaded and all partials of its groups published. Each turn of the loop
// but the last publishes one of them for good.
Share load_and_meet_peers(uint item, inout Tile tile, out uvec4 held[kEntries], inout uint touched) {
  Share share = share_of_tile(tile);
  uint own_partial = partial_of(tile, share.lane);
  uint own_nonce = read_nonce(own_partial);
  bool publishes = member_index() >= kTeamSize - kRowsPerItem;  // The last members have the least to await.
  uint nonces[kMaxKeptPartials];
  uint noted = 0;  // The sums wait for this, and so all nonces are here before anything is published.
  UNROLL for (uint k = 0; k < kKeptPartials; ++k) noted |= nonces[k] = read_nonce(kept_partial(share, k));

  uint missing = kNoneMissing;
  bool is_first_turn = true;
  bool helps = false;  // some team of the workgroup
  ROLLED while (true) {
    load_tile(tile, held);
    if (member_index() == 0) {
      first_missing[team_index()] = kNoneMissing;
      helped_lanes[team_index()] = 0;
      any_missing = false;
      if (is_first_turn) any_late = false;
    }
    Summary summary = reduce_tile(tile, held, noted);
    if (!team_uses_barriers()) barrier();  // otherwise the sums bring one
    if (helps) help(tile, summary, share, nonces, missing);
    if (is_first_turn && publishes) {
      bool is_late = publish_own(own_partial, own_nonce, partial_bits(summary, share.lane, tile_positions(tile)));
      memoryBarrierBuffer();
      if (is_late) any_late = true;
    }
    touch_later_tile(item, summary.second.x, touched);
    // Polling any earlier only delays the peers' stores, and the fence has emptied the nearest cache.
    barrier();
    touched |= touch_weights(tile);
    await_partials(share, nonces, is_first_turn ? kPolls : 0);
    if (!any_missing && !helps) break;
    helps = any_missing;
    is_first_turn = false;
    missing = first_missing[team_index()];
    tile = locate_tile(missing == kNoneMissing ? item : item_of_partial(missing));
    barrier();
  }
  if ((helped_lanes[team_index()] >> share.lane & 1) == 0) {
    if (publishes) write_seal_word(own_partial, kNonceWord, own_nonce + 1);
    if (any_late) {
      UNROLL for (uint k = 0; k < kKeptPartials; ++k) write_seal_word(kept_partial(share, k), kNonceWord, nonces[k] + 1);
    }
  }
  return share;
}
