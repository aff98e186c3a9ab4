// One pass of the Walsh-Hadamard transform. Items are rows, and a workgroup holds a tile of kTileRows.
//
// The bits of an element's number within the tile are, from the lowest: kColumnBits of its row, kRowBits
// of its position, and the rest of its row. Column bits keep accesses wide where neighbouring rows are
// neighbours in memory: in ncnn's pack4, and in the later passes of a long transform.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "launch.glsl"

const bool kNormalizes = false;
const bool kHasSingles = kLanes == kSingle;

#include "addressing.glsl"
#include "butterflies.glsl"
#include "formats.glsl"
#include "hadamard_order.glsl"

#define OPERAND source
#define OPERAND_INDEX kInput
#define OPERAND_READ readonly
#include "operand.glsl"

#define OPERAND result
#define OPERAND_INDEX kOutput
#include "operand.glsl"

#define OPERAND signs
#define OPERAND_INDEX kWeight
#define OPERAND_READ readonly restrict
#include "operand.glsl"

layout(constant_id = kColumnBitsId) const uint kColumnBits = 0;
layout(constant_id = kRowBitsId) const uint kRowBits = 0;
layout(constant_id = kTileRowsId) const uint kTileRows = 1;
layout(constant_id = kSignsLastId) const uint kSignsLast = 0;

const uint kLaneBits = kLanes == kSingle ? 0 : 2;

uint row_in_tile(uint tile_index) {
  uint element = tile_index << kLaneBits;
  return ((element >> (kColumnBits + kRowBits)) << kColumnBits) + (element & ((1u << kColumnBits) - 1));
}

uint position_in_row(uint tile_index) {
  return ((tile_index << kLaneBits) >> kColumnBits) & ((1u << kRowBits) - 1);
}

// Quads past the last row, or in the padding of the order, are given a real site, so that loads need no
// branch; they are never stored.
Site site_of(uint first_row, uint of_thread, uint of_quad, out bool real) {
  uint row = first_row + row_in_tile(of_thread) + row_in_tile(of_quad);
  uint position = position_in_row(of_thread);
  uint step = position_in_row(of_quad);
  real = kTileRows == 1 || row < p.end_item;
  if (!real) row = p.first_item;
  if (kOrder > 1) {
    position += step;
    step = 0;
    uint low_bits = kOrderShift + kLaneBits - kColumnBits;
    uint digit = (position >> low_bits) & ((1u << kOrderBits) - 1);
    uint above = position >> (low_bits + kOrderBits);
    real = real && digit < kOrder;
    position = ((above * kOrder + min(digit, kOrder - 1)) << low_bits) | (position & ((1u << low_bits) - 1));
  }
  return Site(outer_coordinates(row), position, step, kLanes == kSingle);
}

void main() {
  uint first_row = p.first_item + workgroup_index() * kTileRows;
  // The whole workgroup, so no barrier is left waiting.
  if (kTileRows == 1 && first_row >= p.end_item) return;
  uint thread = thread_index();
  read_slots();
  source_open();
  result_open();
  signs_open();

  bool real;
  uint window = window_after(0);
  // All of the input is asked for before any of the signs.
  uvec4 raw[kQuads];
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    raw[k] = source_fetch(k, site_of(first_row, thread_part(thread, window), quad_part(k, window), real));
  }
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    Site site = site_of(first_row, thread_part(thread, window), quad_part(k, window), real);
    values[k] = widen(raw[k], source_type);
    if (signs_present && kSignsLast == 0) values[k] *= signs_load(k, site);
  }

  if (kOrder > 1) multiply_by_order_matrix(thread, window);
  run_butterflies(thread);
  window = window_after(kExchanges);

  UNROLL for (uint k = 0; k < kQuads; ++k) {
    Site site = site_of(first_row, thread_part(thread, window), quad_part(k, window), real);
    vec4 value = values[k] * p.factor;
    if (signs_present && kSignsLast != 0) value *= signs_load(k, site);
    result_store(k, site, value, real);
  }
}
