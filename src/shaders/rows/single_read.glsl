// A split group read once: each workgroup keeps its tile, publishes its partial and awaits the others.
//
// Vulkan does not promise that workgroups run at the same time, so the wait is bounded. A workgroup that
// runs out of patience drops its own tile, computes the missing partials with the very same instructions
// (hence the same bits), and loads its own tile again.
//
// In place, the owner of a tile may be overwriting it while a helper reads. But an owner writes only after
// it has published, and a helper publishes only where nothing is yet, so such a result is discarded.

layout(constant_id = kPollsId) const uint kPolls = 0;
layout(constant_id = kLookAheadId) const uint kLookAhead = 0;  // in items; 0 for not at all

const uint kTouchBytes = 64;  // what one touch brings from memory
const uint kNoneMissing = 0xffffffffu;

shared uint first_missing;

void publish(Tile tile, Summary summary, bool own) {
  if (!own) {
    memoryBarrierBuffer();
    barrier();
  }
  // The last member has the least to await.
  if (member_index() == kTeamSize - 1) {
    if (own) {
      write_partials(tile, summary);
    } else {
      ROLLED for (uint lane = 0; lane < kRowsPerItem; ++lane) {
        write_unless_published(partial_of(tile, lane), partial_bits(summary, lane, tile_positions(tile)));
      }
    }
    memoryBarrierBuffer();
  }
}

// The lowest partial that is still missing after each thread has looked `polls` more times.
uint await_partials(inout Share share, uint polls) {
  uint i = share.first;
  ROLLED while (i < share.end) {
    uvec4 seen = read_partial(i);
    if (all(notEqual(seen, uvec4(kUnpublished)))) {
      if (i == share.first) share.first_partial = seen;
      i += share_stride();
    } else if (polls-- == 0) {
      atomicMin(first_missing, i);
      break;
    }
  }
  barrier();
  return first_missing;
}

uint item_of_partial(uint partial) {
  uint index = partial - quantity(kPartialsOffset);
  uint tiles = quantity(kTileCount);
  return index / tiles / kRowsPerItem * tiles + index % tiles;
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
  uint holding = item;
  uint polls = kPolls;
  ROLLED while (true) {
    load_tile(tile, held);
    if (member_index() == 0) first_missing = kNoneMissing;
    if (!team_uses_barriers()) barrier();  // otherwise the sums bring one
    Summary summary = reduce_tile(tile, held);
    publish(tile, summary, holding == item);
    touch_later_tile(item, summary.second.x, touched);
    // Polling any earlier only delays the peers' stores, and the fence has emptied the nearest cache.
    barrier();
    touched |= touch_weights(tile);
    uint missing = await_partials(share, polls);
    if (missing == kNoneMissing && holding == item) break;
    holding = missing == kNoneMissing ? item : item_of_partial(missing);
    polls = 0;
    tile = locate_tile(holding);
    barrier();
  }
  return share;
}
