// The geometries that split a row or group into tiles, with a team for each.
#include <algorithm>

#include "plan/common/butterflies.h"
#include "plan/rows/geometry.h"

namespace vknorm {
namespace {

/// One workgroup may have to loop over all the tiles of a group, and lavapipe ends a loop after 65535 turns.
constexpr uint32_t kMaxSingleReadTiles = 256;

/// On an H100, this many tiles keep a compute unit busy, and it has registers for this many of the usual
/// size.
constexpr int64_t kTilesThatBusyAUnit = 3;
constexpr int64_t kTilesThatFitAUnit = 7;

}  // namespace

std::optional<NormGeometry> GeometryChooser::split_rows(int64_t threads, int64_t loads,
                                                        int64_t partial_bytes) const {
  // The statistics of a row may take 1% of its bytes, and one entry of that is for the merged result.
  const int64_t row_bytes = space_.positions.size * input_bytes();
  const int64_t max_tiles = std::max<int64_t>((row_bytes - 1) / 100 / partial_bytes - 1, 1);
  const int64_t min_tile_units = std::max(ceil_div(row_units_, max_tiles), block_ / layout_.unit_positions());

  int64_t team = std::clamp(floor_power_of_two(threads), limits_.min_threads, max_threads_);
  if (interleaved_) team = std::max(team / teams_side_by_side(), layout_.rows_per_quad());
  int64_t units = units_of(std::min(loads * quads_per_load_, max_tile_quads_ / team));
  if (block_ != 0) {
    units = std::clamp(floor_power_of_two(units), kMinButterflyUnits, kMaxTransformedQuads / 4);
    // Shrink the tile until shared memory can exchange it. The loops below grow it again if a block needs
    // that.
    while (team > limits_.min_threads &&
           team * (units * 8 + 8 * layout_.rows_per_quad()) > limits_.shared_bytes)
      team /= 2;
  }
  const int64_t max_units = kMaxThreadQuads >> (layout_.paired ? 1 : 0);
  while (team * units < min_tile_units && team < general_threads()) team *= 2;
  while (team * units < min_tile_units && units * 2 <= max_units) units *= 2;

  NormGeometry geometry = make_geometry(team, units);
  if (!interleaved_) geometry.teams = 1;
  return block_ == 0 || blocks_fit(geometry) ? std::optional(geometry) : std::nullopt;
}

/// A tensor that fits the device's registers is done soonest if all its tiles run at once, on every compute
/// unit.
int64_t GeometryChooser::choose_single_read_loads(int64_t threads, int64_t usual_loads) const {
  if (!space_.size_varies() || space_.spares_scratch) return usual_loads;
  // The loads that a thread would have if each compute unit got one tile. A KiB is 64 loads.
  const int64_t loads = space_.input_kib() * 64 / threads / tuning_.single_read_tiles;
  // If the usual tiles just fail to fit, tiles of twice the size do, since fewer threads need fewer other
  // registers.
  if (loads >= kTilesThatFitAUnit * usual_loads)
    return loads < (kTilesThatFitAUnit + 2) * usual_loads ? 2 * usual_loads : usual_loads;
  // A tile of four rows has four sums to publish, which costs more than smaller tiles would save.
  if (layout_.lanes == shader::kAcross) return usual_loads;
  return std::min(floor_power_of_two(std::max<int64_t>(loads / kTilesThatBusyAUnit, 2)), usual_loads);
}

std::optional<NormGeometry> GeometryChooser::split_for_single_read(int64_t group_rows) const {
  if (interleaved_) return std::nullopt;
  // The items that a group touches, if it begins in the middle of a pack of four rows.
  const int64_t group_items = ceil_div(group_rows + layout_.rows_per_quad() - 1, layout_.rows_per_quad());
  const int64_t running_tiles = std::min(tuning_.single_read_tiles, kMaxSingleReadTiles);
  const auto try_tiles = [&](int64_t threads, int64_t loads, int64_t max_group_tiles) {
    // Each tile has a note in scratch beside its partial (single_read.glsl).
    const std::optional<NormGeometry> tiles = split_rows(threads, loads, 2 * kPartialBytes);
    const bool fits = tiles && tiles->tiles * group_items <= max_group_tiles &&
                      tiles->partials_each(group_rows) <= shader::kMaxKeptPartials;
    return fits ? tiles : std::nullopt;
  };
  // First try small tiles, which leave room for a second group to run meanwhile.
  const int64_t least_threads = std::max(tuning_.tile_threads, 1U);
  const int64_t usual_loads = std::max(tuning_.tile_loads / 2, 1U);
  const int64_t wanted_loads = choose_single_read_loads(least_threads, usual_loads);
  std::optional<NormGeometry> tiles;
  for (int64_t loads = wanted_loads; !tiles && loads <= std::max(wanted_loads, usual_loads); loads *= 2)
    tiles = try_tiles(least_threads, loads, running_tiles / 2);
  // Then ever larger ones. The largest fill a compute unit, so memory is idle while they wait for each other.
  // That beats reading twice only if no other group follows.
  const bool others_follow = space_.size_varies() && space_.rows.size > group_items * layout_.rows_per_quad();
  const int64_t most_threads = std::max(others_follow ? max_team_ / 2 : max_team_, least_threads);
  for (int64_t threads = least_threads; !tiles && threads <= most_threads; threads *= 2)
    tiles = try_tiles(threads, tuning_.tile_loads, running_tiles);
  return tiles;
}

NormGeometry GeometryChooser::split_within_bindings(int64_t positions) const {
  NormGeometry geometry{.layout = {shader::kAlong}, .interleaved = space_.rows[0].size > 1};
  if (positions < 4 || space_.positions.size % 4 != 0 || !moves_whole_units(space_, geometry.layout))
    geometry.layout = {shader::kSingle};
  const int64_t units = std::max<int64_t>(positions / geometry.layout.unit_positions(), 1);
  geometry.quads = std::min<int64_t>(units, geometry.layout.lanes == shader::kSingle ? 32 : 8);
  geometry.team = std::min<int64_t>(units / geometry.quads, 4);
  geometry.teams = std::clamp<int64_t>(128, limits_.min_threads, max_threads_) / geometry.team;
  geometry.tiles = ceil_div(space_.positions.size, geometry.tile_positions());
  return add_laps(geometry);
}

NormGeometry GeometryChooser::split_for_streaming(const NormGeometry& tiles) const {
  if (block_ != 0) return tiles;
  const int64_t threads =
      std::clamp(floor_power_of_two(tuning_.tile_threads), limits_.min_threads, max_threads_);
  const int64_t adjacent_items = interleaved_ ? space_.rows[0].size / layout_.rows_per_quad() : 1;
  const int64_t teams = std::min(floor_power_of_two(adjacent_items), limits_.min_threads);
  // Each interleaved thread loads the statistics of its own rows, so it takes more data to make up for that.
  const int64_t quads = tuning_.row_quads * quads_per_load_ * (interleaved_ ? 2 * quads_per_load_ : 1);
  NormGeometry geometry = add_laps(make_geometry(threads / teams, units_of(quads)));
  geometry.teams = teams;
  const bool items_can_be_numbered = space_.rows.size * geometry.tiles <= kMaxGroupElements;
  return items_can_be_numbered && geometry.tile_positions() <= tiles.tile_positions() ? geometry : tiles;
}

NormGeometry GeometryChooser::work_on_partials(int64_t team) const {
  if (team == 1) return {.teams = std::clamp<int64_t>(128, limits_.min_threads, max_threads_)};
  return {.team = std::clamp(ceil_power_of_two(team), limits_.min_threads, general_threads())};
}

}  // namespace vknorm
