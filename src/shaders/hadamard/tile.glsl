// Where a thread's quads are, and what happens to them on the way in and out.
//
// The bits of an element's number within the tile are, from the lowest: kColumnBits of its row, kRowBits
// of its position, and the rest of its row. Column bits keep accesses wide where neighbouring rows are
// neighbours in memory: in ncnn's pack4, and in the later passes of a long transform.

layout(constant_id = kColumnBitsId) const uint kColumnBits = 0;
layout(constant_id = kRowBitsId) const uint kRowBits = 0;
layout(constant_id = kTileRowsId) const uint kTileRows = 1;
layout(constant_id = kSignsLastId) const uint kSignsLast = 0;

const uint kSigns = kFirstFreeSlot;
const bool kHasSigns = kSlotCount > kSigns;
const uint kLaneBits = kLanes == kSingle ? 0 : 2;

uint row_in_tile(uint tile_index) {
  uint element = tile_index << kLaneBits;
  return ((element >> (kColumnBits + kRowBits)) << kColumnBits) + (element & ((1u << kColumnBits) - 1));
}

uint position_in_row(uint tile_index) {
  return ((tile_index << kLaneBits) >> kColumnBits) & ((1u << kRowBits) - 1);
}

// Where the thread's quad number k is. It is not real if it lies past the last row, or in the padding of the
// order.
Site site_of(uint first_row, uint window, uint k) {
  uint of_quad = quad_part(k & ~kPaired, window);
  uint row = first_row + row_in_tile(thread_part(window)) + row_in_tile(of_quad);
  uint position = position_in_row(thread_part(window));
  uint ahead = position_in_row(of_quad);
  bool real = kTileRows == 1 || row < end_item();
  if (!real) row = first_item();
  if (kOrder > 1 && !kHoldsOrder) {
    position += ahead;
    ahead = 0;
    uint low_bits = kOrderShift + kLaneBits - kColumnBits;
    uint digit = (position >> low_bits) & ((1u << kOrderBits) - 1);
    uint above = position >> (low_bits + kOrderBits);
    real = real && digit < kOrder;
    position = ((above * kOrder + min(digit, kOrder - 1)) << low_bits) | (position & ((1u << low_bits) - 1));
  }
  return Site(outer_coordinates(row), position, ahead, k & kPaired, kLanes == kSingle, real);
}

vec4 signed_input(const uvec4 raw, const Site site) {
  vec4 value = widen(raw, type_of(kInput));
  if (!kHasSigns || kSignsLast != 0) return value;
  vec4 signs = load(kSigns, site);
  if (!has_quirk(kHoists)) return value * signs;
  precise vec4 product = value * signs;  // Fused into a butterfly, both factors would be held.
  return product;
}

// Finishes quad number k where it is, since a pair is stored with its second quad.
void store_result(const Site site, inout vec4 values[kQuads], const uint k) {
  values[k] *= uintBitsToFloat(quantity(kFactor));
  if (kHasSigns && kSignsLast != 0) values[k] *= load(kSigns, site);
  store(kOutput, site, values[k], values[k - site.second], true);
}
