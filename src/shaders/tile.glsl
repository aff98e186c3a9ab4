// The part of a row that a team holds, and how it is loaded.
//
// A row is a head of single elements up to the first aligned address (if kPeel), a body of quads, and a
// tail of single elements. The body is cut into tiles of kTeamSize * kQuads quads, dealt round the team;
// head and tail are the edges, and go with the first and the last tile. A thread's share is entries 0 to
// kEntries - 1: quads first, then edges. Entries past the end repeat a real one, so that no load waits
// behind a branch.

layout(constant_id = kPeelId) const uint kPeel = 0;                // the body's alignment in elements, or 0
layout(constant_id = kFullUnitsId) const uint kFullUnits = 0;      // the first ones are real in every thread
layout(constant_id = kStagedSlotsId) const uint kStagedSlots = 1;  // staging.glsl

const bool kStaged = kStagedSlots > 1;
const uint kEntries = kQuads + kEdges;
const uint kQuadPositions = kLanes == kAlong ? 4 : 1;
const uint kUnitPositions = kQuadPositions << kPaired;  // a unit is a quad, or a pair of them
const uint kTileUnits = kTeamSize * (kQuads >> kPaired);
const uint kHeldType = residual_present || kStaged ? kF32 : source_type;

struct Tile {
  uint row;  // the first, where lanes are rows
  uint index;
  uvec4 outer;
  uint head;
  uint body_units;
};

Tile tile;
uvec4 held[kEntries];

// Items run over the tiles of a row first, unless teams are interleaved: then over outer axis 0.
void locate_tile(uint item) {
  tile.index = 0;
  if (kPass != kWholePass) {
    uint band = HAS(kInterleaved) ? divide(item * kRowsPerItem, p.outer_size0, p.outer_magic0) : item;
    uint block = divide(band, p.tile_count, p.tile_magic);
    tile.index = band - block * p.tile_count;
    item = HAS(kInterleaved) ? item - (band - block) * (p.outer_size0 / kRowsPerItem) : block;
  }
  tile.row = item * kRowsPerItem;
  tile.outer = outer_coordinates(tile.row);
  tile.head = kPeel == 0 ? 0 : -row_address(source_view, tile.outer) & (kPeel - 1);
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
  if (kEdges != 0 && k >= kQuads) {
    uint edge = (k - kQuads) * kTeamSize + member;
    real = edge < edge_count();
    uint position = edge < head_edges() ? edge : edge - head_edges() + body_end();
    // A substitute comes from this very tile, since the rest of the row may not be bound.
    uint substitute = min(tile.head + tile.index * kTileUnits * kUnitPositions, p.row_length - 1);
    return Site(tile.outer, real ? position : substitute, 0, true);
  }
  uint first = tile.index * kTileUnits + member;
  uint further = (k >> kPaired) * kTeamSize;
  bool always_real = kFullUnits != 0 && (kFullUnits == (kQuads >> kPaired) || (k >> kPaired) < kFullUnits);
  real = always_real || first + further < tile.body_units;
  uint unit = always_real ? first : min(first + further, tile.body_units - 1);
  uint step = (always_real ? further * kUnitPositions : 0) + (k & kPaired) * kQuadPositions;
  return Site(tile.outer, tile.head + unit * kUnitPositions, step, kLanes == kSingle);
}

void load_tile() {
  UNROLL for (uint k = 0; k < kEntries; ++k) {
    bool real;
    Site site = entry_site(k, real);
    uvec4 raw = source_fetch(k, site);
    if (residual_present) raw = floatBitsToUint(widen(raw, source_type) + residual_load(k, site));
    held[k] = raw;
  }
}

// Mixed into 16-bit data, this stops the compiler from widening a tile once and keeping it in twice the
// registers.
uint packing_zero(float value) {
  return HAS(kStaysPacked) ? opaque_zero(floatBitsToUint(value)) : 0;
}

vec4 held_value(uint k, uint zero) {
  uvec4 raw = held[k];
  if (kHeldType != kBf16) return widen(kHeldType == kF16 ? raw ^ zero : raw, kHeldType);
  // A compiler would see through the same here, and keep the shifted words.
  uvec2 low = raw.xy << (16 + zero);
  uvec2 high = raw.xy & (0xffff0000u + zero);
  return uintBitsToFloat(uvec4(low.x, high.x, low.y, high.y));
}
