// One pass of the Walsh-Hadamard transform. Items are rows, and a workgroup holds a tile of kTileRows.
//
// The bits of an element's number within the tile are, from the lowest: kColumnBits of its row, kRowBits
// of its position, and the rest of its row. Column bits keep accesses wide where neighbouring rows are
// neighbours in memory: in ncnn's pack4, and in the later passes of a long transform.
#version 450
#extension GL_GOOGLE_include_directive : require

// Each builds on those before it.
// clang-format off
#include "../common/launch.glsl"
#include "../common/addressing.glsl"
#include "../common/formats.glsl"
#include "../common/operands.glsl"
#include "../common/prefetch.glsl"
#include "../common/butterflies.glsl"
#include "order.glsl"
// clang-format on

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

// Of the thread's quad number k. One past the last row, or in the padding of the order, is not real.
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

void main() {
  uint first_row = first_item() + workgroup_index() * kTileRows;
  // The whole workgroup, so no barrier is left waiting.
  if (kTileRows == 1 && first_row >= end_item()) return;

  uint window = window_after(0);
  // All of the input is asked for before any of the signs.
  uvec4 raw[kQuads];
  UNROLL for (uint k = 0; k < kQuads; ++k) raw[k] = fetch(kInput, site_of(first_row, window, k));
  vec4 values[kQuads];
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    values[k] = widen(raw[k], type_of(kInput));
    if (kHasSigns && kSignsLast == 0) values[k] *= load(kSigns, site_of(first_row, window, k));
  }

  if (kOrder > 1 && !kHoldsOrder) multiply_in_shared_memory(values, window);
  run_butterflies(values);
  if (kOrder > 1 && kHoldsOrder) finish_held_order(values);
  window = window_after(kExchanges);
  first_row += late_zero(values[0].w);

  UNROLL for (uint k = 0; k < kQuads; ++k) {
    Site site = site_of(first_row, window, k);
    values[k] *= uintBitsToFloat(quantity(kFactor));
    if (kHasSigns && kSignsLast != 0) values[k] *= load(kSigns, site);
    store(kOutput, site, values[k], values[k - site.second], true);
  }
}
