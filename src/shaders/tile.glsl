// The part of a row that a team holds, and how it is loaded.
//
// A row is a head of single elements up to the first aligned address (if kPeel), a body of quads, and a
// tail of single elements. The body is cut into tiles of kTeamSize * kQuads quads, dealt round the team;
// head and tail are the edges, and go with the first and the last tile. A thread's share is entries 0 to
// kEntries - 1: quads first, then edges. Entries past the end repeat a real one, so that no load waits
// behind a branch.

layout(constant_id = kEdgesId) const uint kEdges = 0;              // of one thread
layout(constant_id = kPeelId) const uint kPeel = 0;                // the body's alignment in elements, or 0
layout(constant_id = kParkedQuadsId) const uint kParkedQuads = 0;  // the first ones wait in shared memory
layout(constant_id = kParkedSlotsId) const uint kParkedSlots = 1;

const uint kEntries = kQuads + kEdges;
const uint kQuadPositions = kLanes == kAlong ? 4 : 1;
const uint kUnitPositions = kQuadPositions << kPaired;  // a unit is a quad, or a pair of them
const uint kTileUnits = kTeamSize * (kQuads >> kPaired);
const uint kHeldType = residual_present ? kF32 : source_type;

struct Tile {
  uint row;  // the first, where lanes are rows
  uint index;
  uvec4 outer;
  uint head;
  uint body_units;
};

Tile tile;
uvec4 held[kEntries];
shared uvec2 parked[kParkedSlots];

// Items run over the tiles of a row first, unless teams are interleaved: then over outer axis 0.
void locate_tile(uint item) {
  tile.index = 0;
  if (kPass != kWholePass) {
    uint side_by_side = HAS(kInterleaved) ? p.outer_size0 / kRowsPerItem : 1;
    uint band = item / side_by_side;
    tile.index = band % p.tile_count;
    item = band / p.tile_count * side_by_side + item % side_by_side;
  }
  tile.row = item * kRowsPerItem;
  tile.outer = outer_coordinates(tile.row);
  tile.head = kPeel == 0 ? 0 : -lane_addresses(source_view, Site(tile.outer, 0, true)).x & (kPeel - 1);
  tile.body_units = (p.row_length - tile.head) / kUnitPositions;
}

uint head_edges() {
  return tile.index == 0 ? tile.head : 0;
}

uint body_end() {
  return tile.head + tile.body_units * kUnitPositions;
}

uint edge_count() {
  if (kEdges == 0) return 0;
  bool last = kPass == kWholePass || tile.index + 1 == p.tile_count;
  return head_edges() + (last ? p.row_length - body_end() : 0);
}

// Of each row in the tile.
uint tile_positions() {
  if (kPass == kWholePass) return p.row_length;
  uint units_left = tile.body_units - min(tile.index * kTileUnits, tile.body_units);
  return min(units_left, kTileUnits) * kUnitPositions + edge_count();
}

Site entry_site(uint k, out bool real) {
  if (k >= kQuads) {
    uint edge = (k - kQuads) * kTeamSize + member;
    real = edge < edge_count();
    uint position = edge < head_edges() ? edge : edge - head_edges() + body_end();
    // A substitute comes from this very tile, since the rest of the row may not be bound.
    uint substitute = min(tile.head + tile.index * kTileUnits * kUnitPositions, p.row_length - 1);
    return Site(tile.outer, real ? position : substitute, true);
  }
  uint unit = tile.index * kTileUnits + (k >> kPaired) * kTeamSize + member;
  real = HAS(kFull) || unit < tile.body_units;
  if (!HAS(kFull)) unit = min(unit, tile.body_units - 1);
  return Site(tile.outer, tile.head + ((unit << kPaired) + (k & kPaired)) * kQuadPositions,
              kLanes == kSingle);
}

uint parked_slot(uint k, uint part) {
  return (kHeldType == kF32 ? 2 * k + part : k) * kLocalSize + thread;
}

void load_tile() {
  UNROLL for (uint k = 0; k < kEntries; ++k) {
    bool real;
    Site site = entry_site(k, real);
    uvec4 raw = source_fetch(k, site);
    if (residual_present) raw = floatBitsToUint(widen(raw, source_type) + residual_load(k, site));
    if (k < kParkedQuads) {
      parked[parked_slot(k, 0)] = raw.xy;
      if (kHeldType == kF32) parked[parked_slot(k, 1)] = raw.zw;
    } else {
      held[k] = raw;
    }
  }
}

// Zero, though no compiler can tell, and not known before `value` is. Mixed into 16-bit data, it stops
// the compiler from widening a tile once and keeping it in twice the registers.
uint opaque_zero(float value) {
  return HAS(kStaysPacked) ? floatBitsToUint(value) & (p.end_item >> 31) : 0;
}

vec4 held_value(uint k, uint zero) {
  uvec4 raw = held[k];
  if (k < kParkedQuads) {
    raw.xy = parked[parked_slot(k, 0) + zero];
    if (kHeldType == kF32) raw.zw = parked[parked_slot(k, 1) + zero];
  } else if (kHeldType != kF32) {
    raw ^= zero;
  }
  return widen(raw, kHeldType);
}
