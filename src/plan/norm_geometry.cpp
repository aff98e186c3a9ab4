#include "plan/norm_geometry.h"

#include <algorithm>

#include "plan/butterflies.h"
#include "plan/support.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// Bounds the unrolled code and the rounding error of one thread's sum, whatever the tuning asks for.
constexpr int64_t kMaxThreadQuads = 64;
constexpr int64_t kMaxRotatedQuads = 32;

/// Shorter unaligned rows are mostly edges, and go element by element.
constexpr int64_t kMinPeeledUnits = 8;

constexpr int64_t kSectorBytes = 32;
constexpr int64_t kLineBytes = 128;

/// Interleaved teams that cover a cache line of f32.
constexpr int64_t kLineElements = kLineBytes / 4;

}  // namespace

NormGeometries::NormGeometries(const DeviceProfile& profile, const NormSpec& spec, const IndexSpace& space)
    : tuning_(profile.tuning),
      spec_(spec),
      space_(space),
      limits_(workgroup_limits(profile)),
      density_(space.storage[kInput].type != DType::f32 && !space.has(kResidual) ? 2 : 1),
      layout_(choose_layout()),
      interleaved_(space.rows_are_adjacent() && space.rows[0].size > layout_.rows_per_quad() &&
                   !spec.params.batch_invariant && spec.rotate == 0),
      row_units_(space.positions.size / layout_.unit_positions()) {
  // The shared-memory tree has a slot of two floats for each thread and row.
  const int64_t slot_bytes = 8 * layout_.rows_per_quad() * (spec.rotate != 0 ? 2 : 1);
  max_threads_ = std::min(limits_.max_threads, floor_power_of_two(limits_.shared_bytes / slot_bytes));
}

/// The widest accesses that input and output both allow.
QuadLayout NormGeometries::choose_layout() const {
  const int64_t length = space_.positions.size;
  const bool may_pair = tuning_.paired_access != 0 && space_.storage[kInput].type != DType::f32;
  const bool cuts_quads = length < 4 || (spec_.rotate != 0 && length % 4 != 0);
  if (spec_.params.batch_invariant) {
    // Peeling and packing would make the order of a sum depend on where the row lies.
    return cuts_quads ? QuadLayout{kSingle} : QuadLayout{kAlong, may_pair && length % 8 == 0};
  }
  if (lanes_can_be_rows(space_)) return {kAcross, may_pair && moves_whole_units(space_, {kAcross, true})};
  if (cuts_quads) return {kSingle};
  if (may_pair && length % 8 == 0 && moves_whole_units(space_, {kAlong, true})) return {kAlong, true};
  if (moves_whole_units(space_, {kAlong}) || spec_.rotate != 0) return {kAlong};
  for (const QuadLayout& peeled : {QuadLayout{kAlong, true, 8}, QuadLayout{kAlong, false, 4}}) {
    const bool allowed = (may_pair || !peeled.paired) && length >= kMinPeeledUnits * peeled.peel;
    if (allowed && moves_whole_units(space_, peeled)) return peeled;
  }
  return {length < 4 * kMinPeeledUnits ? kSingle : kAlong};
}

/// The units that a thread holds in this many times 16 bytes of registers.
int64_t NormGeometries::units_within(int64_t loads) const {
  const int64_t quads = layout_.lanes == kSingle ? loads * 4 : loads * density_;
  return std::max<int64_t>(std::min(quads, kMaxThreadQuads) >> (layout_.paired ? 1 : 0), 1);
}

int64_t NormGeometries::team_for(int64_t units, int64_t wanted_units, int64_t max_units) const {
  const int64_t wanted = ceil_div(units, wanted_units);
  if (wanted <= limits_.granule) {
    // Up to a cache line, more threads make each access touch fewer partial sectors.
    const int64_t row_bytes =
        space_.positions.size * layout_.rows_per_quad() * element_bytes(space_.storage[kInput].type);
    const int64_t coalescing = std::min<int64_t>(ceil_power_of_two(ceil_div(row_bytes, kSectorBytes)), 8);
    return std::min(std::max(floor_power_of_two(wanted), coalescing), limits_.granule);
  }
  // Fix the units first, then take the fewest threads that cover the row: little is left idle.
  const int64_t granule = limits_.granule;
  const int64_t preferred =
      std::clamp<int64_t>(tuning_.team_threads / granule * granule, granule, max_threads_);
  const int64_t units_each = std::min(std::max(ceil_div(units, preferred), wanted_units), max_units);
  return round_up(ceil_div(units, units_each), granule);
}

NormGeometry NormGeometries::finish(int64_t team, int64_t units) const {
  NormGeometry geometry;
  geometry.layout = layout_;
  geometry.interleaved = interleaved_;
  geometry.team = team;
  geometry.quads = units << (layout_.paired ? 1 : 0);
  geometry.tiles = ceil_div(row_units_, team * units);

  int64_t threads = std::max<int64_t>(tuning_.workgroup_threads, limits_.granule);
  if (interleaved_) threads = std::max(threads, team * kLineElements / layout_.rows_per_quad());
  // Subgroup arithmetic spans whole subgroups of unknown size, so it needs the workgroup to itself.
  const bool alone = !interleaved_ && team >= limits_.granule && limits_.exchange == Exchange::arithmetic;
  geometry.teams = alone ? 1 : floor_power_of_two(std::min(threads, max_threads_) / team);

  // The head is under a peel long, the tail under a unit, and together they are what the units leave.
  const int64_t unit = layout_.unit_positions();
  const int64_t remainder = space_.positions.size % unit;
  geometry.edges = ceil_div(layout_.peel != 0 ? layout_.peel + remainder : remainder, team);
  return geometry;
}

bool NormGeometries::rotation_fits(const NormGeometry& geometry) const {
  const int64_t reduce_bytes = geometry.local_size() * 8 * layout_.rows_per_quad();
  return geometry.tile_positions() >= spec_.rotate && geometry.quads <= kMaxRotatedQuads &&
         geometry.local_size() * geometry.quads * 4 + reduce_bytes <= limits_.shared_bytes;
}

std::optional<NormGeometry> NormGeometries::whole() const {
  const int64_t max_units = units_within(tuning_.max_quads);
  const int64_t wanted_units = std::min(units_within(tuning_.row_loads), max_units);
  const int64_t max_team = std::clamp<int64_t>(tuning_.max_team_threads, limits_.granule, max_threads_);
  if (spec_.rotate != 0) {
    const int64_t padded = ceil_power_of_two(row_units_);
    const int64_t units =
        std::max({floor_power_of_two(wanted_units), kMinButterflyUnits,
                  padded / floor_power_of_two(std::min<int64_t>(tuning_.team_threads, max_team))});
    const int64_t capped = std::min(units, std::max(floor_power_of_two(max_units), kMinButterflyUnits));
    const int64_t team = std::max<int64_t>(padded / capped, 1);
    if (team > max_team) return std::nullopt;
    const NormGeometry geometry = finish(team, capped);
    return rotation_fits(geometry) ? std::optional(geometry) : std::nullopt;
  }
  int64_t team = team_for(row_units_, wanted_units, max_units);
  if (interleaved_) {
    // Leave room for the teams beside it, unless the row is too short to be split instead.
    const int64_t beside =
        std::min(kLineElements, ceil_power_of_two(space_.rows[0].size)) / layout_.rows_per_quad();
    const int64_t least = ceil_power_of_two(ceil_div(row_units_, max_units));
    team = std::max(
        floor_power_of_two(std::min(ceil_div(row_units_, wanted_units), tuning_.team_threads / beside)),
        least);
    if (team * beside > max_team && space_.positions.size >= 2048) return std::nullopt;
  }
  if (team > max_team) return std::nullopt;
  return finish(team, ceil_div(row_units_, team));
}

std::optional<NormGeometry> NormGeometries::split(bool single_read) const {
  // One entry of each row's allowance is for its merged statistics.
  const int64_t row_bytes = space_.positions.size * element_bytes(space_.storage[kInput].type);
  const int64_t max_tiles = std::max<int64_t>((row_bytes - 1) / 100 / kPartialBytes - 1, 1);
  const int64_t min_tile_units =
      std::max(ceil_div(row_units_, max_tiles), spec_.rotate / layout_.unit_positions());

  int64_t team = std::clamp(floor_power_of_two(tuning_.tile_threads), limits_.granule, max_threads_);
  if (interleaved_) {
    const int64_t beside =
        std::min(kLineElements, floor_power_of_two(space_.rows[0].size)) / layout_.rows_per_quad();
    team = std::max(team / beside, layout_.rows_per_quad());
  }
  int64_t units = units_within(tuning_.tile_loads);
  if (spec_.rotate != 0) {
    units = std::clamp(floor_power_of_two(units), kMinButterflyUnits, kMaxRotatedQuads / 4);
    // Shrink to what shared memory can exchange, then let the block size have the last word.
    while (team > limits_.granule && team * (units * 8 + 8 * layout_.rows_per_quad()) > limits_.shared_bytes)
      team /= 2;
  }
  const int64_t max_units = kMaxThreadQuads >> (layout_.paired ? 1 : 0);
  while (team * units < min_tile_units && team < max_threads_) team *= 2;
  while (team * units < min_tile_units && units * 2 <= max_units) units *= 2;

  int64_t parked_units = 0;
  if (single_read && spec_.rotate == 0 && tuning_.tile_shared_loads > 0 && layout_.lanes != kSingle) {
    const int64_t loads_that_fit = (limits_.shared_bytes / team - 8 * layout_.rows_per_quad()) / 16;
    const int64_t loads = std::min<int64_t>(tuning_.tile_shared_loads, loads_that_fit);
    parked_units = std::min((loads * density_) >> (layout_.paired ? 1 : 0), max_units - units);
  }
  NormGeometry geometry = finish(team, units + parked_units);
  geometry.parked_quads = parked_units << (layout_.paired ? 1 : 0);
  if (!interleaved_) geometry.teams = 1;
  if (spec_.rotate != 0 && !rotation_fits(geometry)) return std::nullopt;
  return geometry;
}

NormGeometry NormGeometries::over_partials(int64_t team) const {
  NormGeometry geometry;
  geometry.team = team == 1 ? 1 : std::clamp(ceil_power_of_two(team), limits_.granule, max_threads_);
  geometry.teams = team == 1 ? std::clamp<int64_t>(128, limits_.granule, max_threads_) : 1;
  return geometry;
}

}  // namespace vknorm
