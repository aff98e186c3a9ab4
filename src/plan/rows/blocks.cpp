#include "plan/rows/blocks.h"

#include <algorithm>

#include "base/sizes.h"
#include "plan/common/butterflies.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

int64_t held_positions(const NormGeometry& geometry) {
  return geometry.team * geometry.held_units() * geometry.layout.unit_positions();
}

/// A block that is the whole row is rounded up to all that the team holds, which is a power of two.
int64_t quant_block(const RowProgram& program, const NormGeometry& geometry, int64_t row_length) {
  return program.quant_block == row_length ? held_positions(geometry) : program.quant_block;
}

int64_t quant_cells(const RowProgram& program, const NormGeometry& geometry, int64_t row_length) {
  if (program.quant_block == 0) return 0;
  return geometry.teams * geometry.layout.rows_per_quad() *
         ceil_div(held_positions(geometry), quant_block(program, geometry, row_length));
}

/// How the elements of a pair meet (rope.glsl).
uint32_t rope_route(const RowProgram& program, const NormGeometry& geometry, int64_t shuffled_lanes) {
  const int64_t units = program.rope_distance / geometry.layout.unit_positions();
  if (geometry.deals_halves) return kInRegisters;
  if (program.rope_distance != 0 && !is_power_of_two(program.rope_distance)) return kBySharedMemory;
  if (units == 0 || units >= geometry.team) return kInRegisters;
  return units < shuffled_lanes ? kByShuffles : kBySharedMemory;
}

}  // namespace

int64_t held_block(const RowProgram& program, int64_t row_length) {
  int64_t held = 0;
  // Tiles are powers of two and would cut a block of any other size, so such a block needs the whole row in
  // one team.
  for (const int64_t block : {program.hadamard_block, 2 * program.rope_distance, program.quant_block}) {
    if (block != 0) held = std::max(held, is_power_of_two(block) ? block : ceil_power_of_two(row_length));
  }
  return held;
}

bool can_deal_halves(const RowProgram& program, int64_t row_length) {
  return 2 * program.rope_distance == row_length && !is_power_of_two(row_length) &&
         program.hadamard_block == 0 && program.quant_block == 0;
}

bool blocks_cut_quads(const RowProgram& program, int64_t row_length) {
  const int64_t pairs = program.rope_distance == 1 ? program.last_axis : program.rope_distance;
  return program.holds_blocks() && (row_length | pairs | program.quant_block) % 4 != 0;
}

int64_t block_shared_bytes(const RowProgram& program, const NormGeometry& geometry, int64_t row_length) {
  return 4 * (geometry.local_size() * geometry.quads + quant_cells(program, geometry, row_length));
}

void describe_blocks(const DeviceProfile& profile, const RowProgram& program, const NormGeometry& geometry,
                     Exchange exchange, Pass& pass) {
  const IndexSpace& space = pass.space;
  const int64_t cells = quant_cells(program, geometry, space.positions.size);
  const uint32_t route =
      rope_route(program, geometry, exchange == Exchange::shuffle ? profile.subgroup_size : 0);
  for (uint32_t slot = kFirstFreeSlot; slot < space.slots; ++slot) {
    const Storage& storage = space.storage[slot];
    if (storage.has(ShapeRule::pairs)) pass.specialize_byte(kRopeId, storage.kind->which, slot);
    if (storage.has(ShapeRule::scales)) pass.specialize_byte(kResultSlotsId, 3, slot);
  }
  pass.specialize_byte(kRopeId, kRopeWideByte, program.rope_is_wide ? 1 : 0);
  pass.specialize_byte(kRopeId, kRopeRouteByte, route);
  pass.specialize(kRopeDistanceId, program.rope_distance);
  pass.specialize(kQuantBlockId, quant_block(program, geometry, space.positions.size));
  pass.specialize(kQuantCellsId, cells);
  if (program.rope_distance != 0 || program.quant_block != 0) pass.specialize(kLastAxisId, program.last_axis);

  ButterflyTile tile;
  tile.threads = geometry.local_size();
  tile.quads = geometry.quads;
  tile.layout = geometry.layout;
  tile.stages = static_cast<uint32_t>(std::max<int64_t>(program.hadamard_block - 1, 0) *
                                      geometry.layout.rows_per_quad());
  tile.load_window = floor_log2(geometry.team);
  tile.is_shared_anyway = route == kBySharedMemory;
  schedule_butterflies(profile, exchange, tile, pass);
}

}  // namespace vknorm
