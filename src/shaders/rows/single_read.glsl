// Reads a split group once: each workgroup keeps its tile in registers, publishes the tile's partial, and
// waits for those of its peers: the tiles of its group, and of any group that shares an item with it. A clear
// pass has set all of scratch to kUnpublished beforehand.
//
// Vulkan does not promise that workgroups run at the same time, so the wait is bounded. A workgroup that runs
// out of patience abandons its tile, which it has not written yet, and exits to make room for the others. A
// tally counts the peers that have published and those that have abandoned. Whoever adds to it, and then
// finds that all have published and some have abandoned, adopts the abandoned tiles:
//
//     load a tile --> publish --> wait --+-- all partials came --> normalize the tile
//         ^                              |                                |
//         |                              +-- out of patience --> abandon  |
//         |                                                         |     |
//         +-- claim an abandoned tile <-- yes -- adopting? <--------+-----+
//                                                    | no, or none is left
//                                                    v
//                                                   exit
//
// So every tile is normalized exactly once, from the same partials, however the workgroups are scheduled. All
// that they tell each other is an atomic word, and fences order those. docs/architecture.md lists the two
// things that a call in place assumes beyond that.

layout(constant_id = kPollsId) const uint kPolls = 0;
layout(constant_id = kLookAheadId) const uint kLookAhead = 0;  // in items; 0 for not at all

const uint kTouchBytes = 64;  // what one touch brings from memory
const uint kNoItem = 0xffffffffu;

// Each tile has an entry in scratch after the partials, its note. Only the first peer's has the tally.
const uint kAbandonedWord = 0;  // 0 if abandoned and not yet claimed; else kUnpublished
const uint kTallyWord = 1;

// The tally is two counts in one word.
const uint kOnePublished = 1;
const uint kOneAbandoned = 1 << 16;

shared uint lacks_partials;
shared bool is_adopting;
shared uint claimed_item;

#define NOTE(item, word) SCRATCH_WORD(quantity(kMergedOffset) + (item), word)

uint first_peer(uint item) {
  return item - item % quantity(kPeerCount);
}

// Returns the new tally. The word counts down, since it was cleared to all ones. A fence must come first.
uint add_to_tally(uint item, uint amount) {
  return ~atomicAdd(NOTE(first_peer(item), kTallyWord), -amount) + amount;
}

// Here and below, all() and any() stand for && and ||, which would become branches.
bool calls_for_adoption(uint tally) {
  return all(bvec2(tally % kOneAbandoned == quantity(kPeerCount), tally >= kOneAbandoned));
}

// Orders what any thread of the workgroup has done with buffers before what any does next.
void buffer_barrier() {
  memoryBarrierBuffer();
  barrier();
  memoryBarrierBuffer();
}

// Polls for this thread's share of the partials, and returns whether they all came.
bool await_partials(inout Share share) {
  bool complete = share.first >= share.end;
  ROLLED for (uint poll = 0; poll <= kPolls && !complete; ++poll) {
    complete = true;
    UNROLL for (uint k = 0; k < kKeptPartials; ++k) {
      // The last one stands in for those past the end.
      share.kept[k] = read_partial(min(share.first + k * share_stride(), share.end - 1));
      complete = all(bvec2(complete, all(notEqual(share.kept[k], uvec4(kUnpublished)))));
    }
  }
  return complete;
}

void abandon(uint item) {
  buffer_barrier();
  if (member_index() == 0) {
    ATOMIC_STORE(NOTE(item, kAbandonedWord), 0u);
    memoryBarrierBuffer();
    bool is_last = calls_for_adoption(add_to_tally(item, kOneAbandoned));
    is_adopting = any(bvec2(is_adopting, is_last));
  }
  barrier();
}

// Takes the first abandoned tile among the peers, from `item` on. Several workgroups may be adopting.
uint claim_abandoned(uint item) {
  if (member_index() == 0) {
    memoryBarrierBuffer();
    uint end = first_peer(item) + quantity(kPeerCount);
    uint claimed = kNoItem;
    ROLLED for (uint peer = item; peer < end && claimed == kNoItem; ++peer) {
      if (atomicExchange(NOTE(peer, kAbandonedWord), kUnpublished) == 0) claimed = peer;
    }
    claimed_item = claimed;
  }
  buffer_barrier();
  return claimed_item;
}

// While a workgroup waits, the memory would be idle. So it prefetches the tile of a workgroup that has yet to
// start. The loads are made to depend on `after`, so that they cannot come before the sums (ordering.glsl).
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

// The first turn of the loop is the workgroup's own tile, and any further ones are those that it adopts.
void read_once(uint item) {
  bool is_own = true;
  ROLLED while (item != kNoItem) {
    Tile tile = locate_tile(item);
    uvec4 held[kEntries];
    load_tile(tile, held);
    if (member_index() == 0) lacks_partials = 0;
    Summary summary = reduce_tile(tile, held);
    bool publishes = all(bvec2(is_own, member_index() == 0));
    uint tally = 0;
    if (publishes) {
      write_partials(tile, summary);
      memoryBarrierBuffer();
    }
    uint touched = 0;
    touch_later_tile(item, summary.second.x, touched);
    barrier();  // Polling any earlier only delays the peers' stores.
    if (publishes) tally = add_to_tally(item, kOnePublished);
    Share share = share_of_tile(tile);
    if (!await_partials(share)) atomicOr(lacks_partials, 1);
    if (publishes) is_adopting = calls_for_adoption(tally);
    barrier();
    if (lacks_partials == 0) {
      finish_tile(tile, held, reduce_partials(share), touched, true);
    } else {
      abandon(item);
    }
    if (!is_adopting) break;
    item = claim_abandoned(is_own ? first_peer(item) : item);
    is_own = false;
  }
}
