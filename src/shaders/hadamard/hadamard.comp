// One pass of the Walsh-Hadamard transform. Items are rows, and a workgroup holds a tile of kTileRows.
#version 450
#extension GL_GOOGLE_include_directive : require

// Each builds on those before it.
// clang-format off
#include "../common/launch.glsl"
#include "../common/addressing.glsl"
#include "../common/formats.glsl"
#include "../common/operands.glsl"
#include "../common/ordering.glsl"
#include "../common/butterflies.glsl"
#include "order.glsl"
#include "tile.glsl"
#include "halves.glsl"
// clang-format on

layout(constant_id = kHalvedId) const uint kHalved = 0;

void main() {
  uint first_row = first_item() + workgroup_index() * kTileRows;
  // The whole workgroup, so no barrier is left waiting.
  if (kTileRows == 1 && first_row >= end_item()) return;
  if (kHalved != 0) {
    transform_halves(first_row);
    return;
  }

  uint window = window_after(0);
  // All of the input is asked for before any of the signs.
  uvec4 raw[kQuads];
  UNROLL for (uint k = 0; k < kQuads; ++k) raw[k] = fetch(kInput, site_of(first_row, window, k));
  vec4 values[kQuads];
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    Site site = site_of(first_row, window, k);
    // Beside f32, a small register file has no room to ask for all signs at once.
    if (kQuads > 4 && type_of(kInput) == kF32) site.position += late_zero(uintBitsToFloat(raw[k].w));
    values[k] = signed_input(raw[k], site);
  }

  if (kOrder > 1 && !kHoldsOrder) multiply_in_shared_memory(values, window);
  run_butterflies(values);
  if (kOrder > 1 && kHoldsOrder) finish_held_order(values);
  window = window_after(kExchanges);
  first_row += late_zero(values[0].w);

  UNROLL for (uint k = 0; k < kQuads; ++k) store_result(site_of(first_row, window, k), values, k);
}
