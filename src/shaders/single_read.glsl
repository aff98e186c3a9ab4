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

void publish_for_peer(Moments moments) {
  ROLLED for (uint lane = 0; lane < kRowsPerItem; ++lane) {
    uvec4 bits = partial_bits(moments, lane, tile_positions());
    UNROLL for (uint word = 0; word < 4; ++word) {
      atomicCompSwap(partial_words[own_partial(lane) * 4 + word], kUnpublished, bits[word]);
    }
  }
}

void publish(Moments moments, bool own) {
  if (!own) {
    memoryBarrierBuffer();
    barrier();
  }
  // The last member has the least to await.
  if (member == kTeamSize - 1) {
    if (own) {
      write_partials(moments);
    } else {
      publish_for_peer(moments);
    }
    memoryBarrierBuffer();
  }
}

// The lowest partial that is still missing after each thread has looked `polls` more times.
uint await_partials(uint polls) {
  uint i = share.first;
  ROLLED while (i < share.end) {
    uvec4 seen = partials[i];
    if (all(notEqual(seen, uvec4(kUnpublished)))) {
      if (i == share.first) first_partial = seen;
      i += kShareStep;
    } else if (polls-- == 0) {
      atomicMin(first_missing, i);
      break;
    }
  }
  barrier();
  return first_missing;
}

uint item_of_partial(uint partial) {
  uint index = partial - p.partials_offset;
  return index / p.tile_count / kRowsPerItem * p.tile_count + index % p.tile_count;
}

// While a workgroup waits, the memory would be idle. So once `after` is known, it touches the tile of a
// workgroup that has yet to start, which then finds its input in the cache.
void touch_later_tile(uint item, float after) {
  if (kLookAhead == 0 || item + kLookAhead >= p.end_item) return;
  Tile own = tile;
  locate_tile(item + kLookAhead);
  const uint step = kTouchBytes / ((source_type == kF32 ? 16 : 8) << kPaired);
  uint first = tile.index * kTileUnits + opaque_zero(floatBitsToUint(after));
  UNROLL for (uint done = 0; done < kTileUnits; done += kTeamSize * step) {
    uint unit = min(first + min(done + member * step, kTileUnits - 1), tile.body_units - 1);
    Site site = Site(tile.outer, tile.head + unit * kUnitPositions, 0, true);
    touched |= source_touch(site);
    if (residual_present) touched |= residual_touch(site);
  }
  tile = own;
}

// Returns with the item's own tile loaded and all partials of its groups published. Each turn of the loop
// but the last publishes one of them for good.
void load_and_meet_peers(uint item) {
  locate_tile(item);
  take_share_of_tile();
  uint holding = item;
  uint polls = kPolls;
  ROLLED while (true) {
    load_tile();
    if (member == 0) first_missing = kNoneMissing;
    if (!kTeamUsesBarriers) barrier();  // otherwise the sums bring one
    Moments moments = find_moments(false);
    publish(moments, holding == item);
    touch_later_tile(item, moments.variance.x);
    // Polling any earlier only delays the peers' stores, and the fence has emptied the nearest cache.
    barrier();
    if (HAS(kTouchesWeights)) touch_weights();
    uint missing = await_partials(polls);
    if (missing == kNoneMissing && holding == item) break;
    holding = missing == kNoneMissing ? item : item_of_partial(missing);
    polls = 0;
    locate_tile(holding);
    barrier();
  }
}
