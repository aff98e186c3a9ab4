// The part of a row that a team holds, and how it is loaded.
//
// A row has a head of single elements up to the first aligned address (if kPeel is set), a body of quads, and
// a tail of single elements. The body is cut into tiles of kTeamSize * kQuads quads. Thread 0 takes a tile's
// first quad, thread 1 its second, and so on round the team. The elements of head and tail are called edges,
// and go with the first and the last tile. What a thread holds is its entries: kQuads quads, and then kEdges
// edges.
//
// With kTakesLaps a tile is many times that size, and the team holds one lap of it at a time.

layout(constant_id = kEdgesId) const uint kEdges = 0;              // of one thread
layout(constant_id = kPeelId) const uint kPeel = 0;                // the body's alignment in elements, or 0
layout(constant_id = kFullUnitsId) const uint kFullUnits = 0;      // the first ones are real in every thread
layout(constant_id = kStagedCellsId) const uint kStagedCells = 1;  // staging.glsl

const bool kStaged = kStagedCells > 1;
const uint kEntries = kQuads + kEdges;
const uint kUnitPositions = kQuadPositions << kPaired;  // a unit is a quad, or a pair of them
const uint kHeldUnits = kTeamSize * (kQuads >> kPaired);

struct Tile {
  uint row;  // the first, where lanes are rows
  uint index;
  uvec4 outer;
  uint head;
  uint body_units;
  uint lap;  // the units before it
};

uint tile_units() {
  return HAS(kTakesLaps) ? quantity(kLoopedUnits) : kHeldUnits;
}

uint first_held_unit(const Tile tile) {
  return tile.index * tile_units() + tile.lap;
}

// Items run over the tiles of a row first, unless teams are interleaved: then over outer axis 0.
Tile locate_tile(uint item) {
  Tile tile;
  tile.index = tile.lap = 0;
  if (kPass != kWholePass) {
    uint width = quantity(kOuterSize);
    uint band = HAS(kInterleaved) ? divide(item * kRowsPerItem, width, quantity(kOuterMagic)) : item;
    uint block = divide(band, quantity(kTileCount), quantity(kTileMagic));
    tile.index = band - block * quantity(kTileCount);
    item = HAS(kInterleaved) ? item - (band - block) * (width / kRowsPerItem) : block;
  }
  tile.row = item * kRowsPerItem;
  tile.outer = outer_coordinates(tile.row);
  tile.head = kPeel == 0 ? 0 : -row_address(kInput, tile.outer) & (kPeel - 1);
  tile.body_units = (quantity(kRowLength) - tile.head) / kUnitPositions;
  return tile;
}

uint head_edges(const Tile tile) {
  return tile.index == 0 ? tile.head : 0;
}

uint body_end(const Tile tile) {
  return tile.head + tile.body_units * kUnitPositions;
}

uint edge_count(const Tile tile) {
  if (kEdges == 0) return 0;
  bool last = kPass == kWholePass || tile.index + 1 == quantity(kTileCount);
  return head_edges(tile) + (last ? quantity(kRowLength) - body_end(tile) : 0);
}

// This and tile_positions count one row, even if a quad has four.
uint body_units_in(const Tile tile) {
  if (kPass == kWholePass) return tile.body_units;
  return min(tile.body_units - min(tile.index * tile_units(), tile.body_units), tile_units());
}

uint tile_positions(const Tile tile) {
  if (kPass == kWholePass) return quantity(kRowLength);
  return body_units_in(tile) * kUnitPositions + edge_count(tile);
}

// A thread leaves the loop when it has no unit left, so its first unit needs no check. With blocks, all
// threads stay for the barriers instead, and kFullUnits is 0.
#define FOR_EACH_LAP(tile, quads)                                                    \
  ROLLED for (uint lap = 0; lap + kFullUnits * member_index() < body_units_in(tile); \
              lap += team_size() * ((quads) >> kPaired))

Tile in_lap(const Tile tile, const uint lap) {
  return Tile(tile.row, tile.index, tile.outer, tile.head, tile.body_units, lap);
}

// Each half of the row is dealt round the team by itself, so that a thread holds both elements of a rotary
// pair.
Site site_in_halves(const Tile tile, const uint k) {
  const uint half_length = constants[kRopeDistanceId];
  const uint half_quads = half_length / kQuadPositions;
  const uint further = k % (kQuads / 2) * kTeamSize;
  const uint ahead = k < kQuads / 2 ? 0 : half_length;
  uint quad = member_index() + further;
  if (further + kTeamSize <= half_quads)
    return Site(tile.outer, member_index() * kQuadPositions, ahead + further * kQuadPositions, 0,
                kLanes == kSingle, true);
  return Site(tile.outer, min(quad, half_quads - 1) * kQuadPositions, ahead, 0, kLanes == kSingle,
              quad < half_quads);
}

Site entry_site(const Tile tile, const uint k) {
  if (k >= kQuads) {
    uint edge = (k - kQuads) * team_size() + member_index();
    bool real = edge < edge_count(tile);
    uint position = edge < head_edges(tile) ? edge : edge - head_edges(tile) + body_end(tile);
    // A substitute comes from this very tile, since the rest of the row may not be bound.
    uint substitute = min(tile.head + tile.index * tile_units() * kUnitPositions, quantity(kRowLength) - 1);
    return Site(tile.outer, real ? position : substitute, 0, 0, true, real);
  }
  if (HAS(kDealsHalves)) return site_in_halves(tile, k);
  uint first = first_held_unit(tile) + member_index();
  uint further = (k >> kPaired) * team_size();
  bool always_real = (k >> kPaired) < kFullUnits;
  uint unit = always_real ? first : min(first + further, tile.body_units - 1);
  return Site(tile.outer, tile.head + unit * kUnitPositions, always_real ? further * kUnitPositions : 0,
              k & kPaired, kLanes == kSingle, always_real || first + further < tile.body_units);
}

// What a thread holds is the input as it is stored, unless steps or staging have widened it.
uint held_type() {
  return kStepsBefore > 0 || kStaged ? kF32 : type_of(kInput);
}

// Loads that go unused are left out of the kernel, as a lap's edges are.
void load_tile(const Tile tile, out uvec4 held[kEntries]) {
  UNROLL for (uint k = 0; k < kEntries; ++k) {
    Site site = entry_site(tile, k);
    uvec4 raw = fetch(kInput, site);
    held[k] = kStepsBefore == 0 ? raw : floatBitsToUint(run_steps_before(widen(raw, type_of(kInput)), site));
  }
}

// Zero. Mixed into 16-bit data at each use, it stops a compiler from widening the tile once and then keeping
// it in twice the registers.
uint packing_zero(float value) {
  return HAS(kStaysPacked) ? opaque_zero(floatBitsToUint(value)) : 0;
}

vec4 held_value(const uvec4 raw, const uint zero) {
  if (held_type() != kBf16) return widen(held_type() == kF16 ? uvec4(raw.xy ^ zero, 0, 0) : raw, held_type());
  // For bf16, a compiler would still keep the shifted words, so the zero goes into the shift and the mask.
  uvec2 low = raw.xy << (16 + zero);
  uvec2 high = raw.xy & (0xffff0000u + zero);
  return uintBitsToFloat(uvec4(low.x, high.x, low.y, high.y));
}
