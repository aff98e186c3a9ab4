// A split group read once: each workgroup keeps its tile, publishes its partial and awaits the others.
//
// Vulkan does not promise that workgroups run at the same time, so the wait is bounded. A workgroup that
// runs out of patience drops its own tile, computes the missing partials with the very same instructions
// (hence the same bits), and loads its own tile again.
//
// In place, the owner of a tile may be overwriting it while a helper reads. But an owner writes only after
// it has published, and a helper publishes only where it then finds nothing, so such a result is discarded.

layout(constant_id = kPollsId) const uint kPolls = 0;
layout(constant_id = kLookAheadId) const uint kLookAhead = 0;  // in items; 0 for not at all

const uint kTouchBytes = 64;  // what one touch brings from memory
const uint kNoneMissing = 0xffffffffu;

shared uint first_missing;
shared uint unowned_lanes;  // a bit for each whose group has a partial that only a helper has signed
shared bool any_helped;

// The last one stands in for those past the end.
uint kept_partial(Share share, uint k) {
  return min(share.first + k * share_stride(), share.end - 1);
}

// The lowest partial that is still missing after each thread has looked `polls` more times.
uint await_partials(inout Share share, uint nonces[kMaxKeptPartials], uint polls) {
  uint missing = share.first < share.end ? 0 : kNoneMissing;
  bool unowned = false;
  bool helped = false;
  ROLLED for (uint poll = 0; poll <= polls && missing != kNoneMissing; ++poll) {
    missing = kNoneMissing;
    unowned = false;
    UNROLL for (uint k = 0; k < kKeptPartials; ++k) {
      Sighting seen = look_at(kept_partial(share, k), nonces[k]);
      share.kept[k] = seen.bits;
      missing = min(missing, seen.is_published ? kNoneMissing : kept_partial(share, k));
      unowned = any(bvec2(unowned, !seen.by_owner));
      helped = any(bvec2(helped, seen.by_helper));
    }
  }
  if (HAS(kSealed)) {
    if (any(bvec2(unowned, helped))) any_helped = true;
    if (unowned) atomicOr(unowned_lanes, 1u << share.lane);
  }
  if (missing != kNoneMissing) atomicMin(first_missing, missing);
  barrier();
  return first_missing;
}

uint item_of_partial(uint partial) {
  uint index = partial - quantity(kPartialsOffset);
  uint tiles = quantity(kTileCount);
  return index / tiles / kRowsPerItem * tiles + index % tiles;
}

// Done by the thread that awaits `partial`, which is one of the tile's, and so has its nonce.
void publish_from(Tile tile, Summary summary, Share share, uint nonces[kMaxKeptPartials], uint partial,
                  bool own) {
  if (!own) {
    memoryBarrierBuffer();
    barrier();
  }
  bool is_mine = false;
  uint nonce = 0;
  UNROLL for (uint k = 0; k < kKeptPartials; ++k) {
    bool matches = share.first + k * share_stride() == partial;
    is_mine = any(bvec2(is_mine, matches));
    nonce = matches ? nonces[k] : nonce;
  }
  uint lane = share.lane;
  if (is_mine && !own) {
    lane = (partial - partial_of(tile, 0)) / quantity(kTileCount);
    is_mine = partial < share.end && !look_at(partial, nonce).is_published;
  }
  if (is_mine) publish(partial, nonce, partial_bits(summary, lane, tile_positions(tile)), own);
}

void void_seals(Tile tile, Share share, uint nonces[kMaxKeptPartials]) {
  if ((unowned_lanes >> share.lane & 1) == 0) {
    bool voids_all = any_helped;
    UNROLL for (uint k = 0; k < kKeptPartials; ++k) {
      uint partial = share.first + k * share_stride();
      if (voids_all ? partial < share.end : partial == partial_of(tile, share.lane))
        write_seal_word(partial, kNonceWord, nonces[k] + 1);
    }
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
  uint nonces[kMaxKeptPartials];
  UNROLL for (uint k = 0; k < kKeptPartials; ++k) nonces[k] = read_nonce(kept_partial(share, k));
  uint missing = kNoneMissing;
  bool is_first_turn = true;
  ROLLED while (true) {
    load_tile(tile, held);
    if (member_index() == 0) {
      first_missing = kNoneMissing;
      if (HAS(kSealed)) unowned_lanes = 0;
      if (HAS(kSealed)) any_helped = false;
    }
    uint noted = 0;  // The sums wait for this, and so all nonces are here before anything is published.
    UNROLL for (uint k = 0; k < kKeptPartials; ++k) noted |= nonces[k];
    Summary summary = reduce_tile(tile, held, noted);
    if (!team_uses_barriers()) barrier();  // otherwise the sums bring one
    publish_from(tile, summary, share, nonces, is_first_turn ? partial_of(tile, share.lane) : missing,
                 is_first_turn);
    touch_later_tile(item, summary.second.x, touched);
    // Polling any earlier only delays the peers' stores, and the fence has emptied the nearest cache.
    barrier();
    touched |= touch_weights(tile);
    bool holds_own = missing == kNoneMissing;
    missing = await_partials(share, nonces, is_first_turn ? kPolls : 0);
    if (missing == kNoneMissing && holds_own) break;
    is_first_turn = false;
    tile = locate_tile(missing == kNoneMissing ? item : item_of_partial(missing));
    barrier();
  }
  if (HAS(kSealed)) void_seals(tile, share, nonces);
  return share;
}
