#include "plan/rows/geometry.h"

#include <algorithm>
#include <numeric>

#include "base/sizes.h"
#include "plan/common/butterflies.h"
#include "plan/rows/blocks.h"
#include "plan/rows/layout.h"
#include "plan/tuning.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// Bounds the unrolled code and the rounding error of one thread's sum, whatever the tuning asks for.
constexpr int64_t kMaxThreadQuads = 64;
constexpr int64_t kMaxTransformedQuads = 32;

/// A batch-invariant row cannot be split only where it happens to span more than a binding, so long ones
/// always are.
constexpr int64_t kMaxInvariantLoop = 8192;

/// Rows that lie side by side may be split from this length on.
constexpr int64_t kShortestSplitInterleavedRow = 2048;

/// Of pixels. A smaller image needs many workgroups more than it needs wide ones.
constexpr int64_t kLargePlane = 1 << 16;

/// With less to move, workgroups finish faster than an H200 can start them.
constexpr int64_t kLeastWorkgroupBytes = 2048;

/// A workgroup may have to loop over all the tiles of a group, and lavapipe ends a shader's loops after 65535
/// turns.
constexpr uint32_t kMaxResidentTiles = 256;

/// Of an H100's processor: the tiles that keep it busy, and those of the usual size that it has room for.
constexpr int64_t kBusyTiles = 3;
constexpr int64_t kRoomTiles = 7;

}  // namespace

NormGeometries::NormGeometries(const DeviceProfile& profile, const RowProgram& program,
                               const IndexSpace& space)
    : tuning_(profile.tuning),
      program_(program),
      space_(space),
      limits_(workgroup_limits(profile)),
      line_bytes_(cache_line_bytes(profile)),
      density_(space.storage[kInput].type != DType::f32 && program.steps.count_before_reduction() == 0 ? 2
                                                                                                       : 1),
      block_(held_block(program, space.positions.size)),
      layout_(choose_layout(profile, program, space)),
      general_peel_(layout_.peel),
      interleaved_(rows_lie_side_by_side(space, layout_) && !program.batch_invariant && block_ == 0),
      row_units_(space.positions.size / layout_.unit_positions()) {
  // Aligned groups of odd channels share the general kernel of unaligned ones, but have no edges.
  if (space.size_varies() && layout_.peel != 0 && space.positions.size % layout_.peel == 0 &&
      moves_whole_units(space, {kAlong, layout_.paired}))
    layout_.peel = 0;
  // The shared-memory tree has a cell of two floats for each thread and row.
  const int64_t cell_bytes = 8 * layout_.rows_per_quad() * (block_ != 0 ? 2 : 1);
  max_threads_ = std::min(limits_.max_threads, floor_power_of_two(limits_.shared_bytes / cell_bytes));
  max_team_ = std::clamp<int64_t>(tuning_.max_team_threads / limits_.min_threads * limits_.min_threads,
                                  limits_.min_threads, max_threads_);
  // What one workgroup reads must lie within a binding, wherever that begins.
  max_tile_quads_ = static_cast<int64_t>(std::min<uint64_t>(profile.max_binding_bytes / 32, 1 << 20));
}

/// The units that hold as much as this many whole quads.
int64_t NormGeometries::units_of(int64_t quads) const {
  const int64_t entries = layout_.lanes == kSingle ? quads * 4 : quads;
  return std::max<int64_t>(std::min(entries, kMaxThreadQuads) >> (layout_.paired ? 1 : 0), 1);
}

/// Interleaved teams that together cover this many bytes, or all rows that lie side by side.
int64_t NormGeometries::teams_covering(int64_t bytes) const {
  const size_t slot = space_.has(kOutput) ? kOutput : kInput;
  const int64_t row_bytes =
      std::min<int64_t>(space_.rows[0].strides[slot], 4) * element_bytes(space_.storage[kInput].type);
  const int64_t rows =
      std::min(floor_power_of_two(bytes / row_bytes), ceil_power_of_two(space_.rows[0].size));
  return std::max<int64_t>(rows / layout_.rows_per_quad(), 1);
}

int64_t NormGeometries::line_teams() const {
  if (layout_.lanes == kAlong && space_.positions[0].size == 4) return teams_covering(line_bytes_ / 4);
  return teams_covering(line_bytes_);
}

int64_t NormGeometries::team_for(int64_t units, int64_t wanted_units, int64_t max_units) const {
  const int64_t wanted = ceil_div(units, wanted_units);
  if (wanted <= limits_.min_threads) {
    // Up to a cache line, more threads make each access touch fewer partial sectors.
    const int64_t position_bytes = layout_.rows_per_quad() * element_bytes(space_.storage[kInput].type);
    int64_t coalescing =
        std::min(ceil_power_of_two(ceil_div(space_.positions.size * position_bytes, line_bytes_ / 4)),
                 line_bytes_ / (layout_.unit_positions() * position_bytes));
    if (layout_.peel != 0)
      coalescing = std::max(coalescing, layout_.peel);  // Or edges pile up on few threads.
    const int64_t more = ceil_power_of_two(wanted);
    const bool fewer_do = units % more != 0 && units <= floor_power_of_two(wanted) * max_units;
    return std::min(std::max(fewer_do ? floor_power_of_two(wanted) : more, coalescing), limits_.min_threads);
  }
  // One more unit each is cheaper than a second subgroup, and its barrier.
  if (units <= limits_.min_threads * std::min(wanted_units + 1, max_units)) return limits_.min_threads;
  // Fix the units first, then take the fewest threads that cover the row: little is left idle.
  const int64_t least = limits_.min_threads;
  // Weights that are gathered lane by lane make a quad dear, and so favour more threads.
  const bool gathers = !program_.batch_invariant && space_.any(ShapeRule::weights, [&](size_t slot) {
    return choose_access(space_, slot, layout_) == kScalars;
  });
  const int64_t threads = gathers ? max_team_ : tuning_.team_threads;
  const int64_t preferred = std::clamp<int64_t>(threads / least * least, least, max_threads_);
  const int64_t roomy = std::min(ceil_div(units, preferred), units_of(kRoomyQuads));
  const int64_t units_each = std::min(std::max({wanted_units, roomy, ceil_div(units, max_team_)}), max_units);
  return round_up(ceil_div(units, units_each), least);
}

NormGeometry NormGeometries::finish(int64_t team, int64_t units) const {
  NormGeometry geometry;
  geometry.layout = layout_;
  geometry.interleaved = interleaved_;
  geometry.team = team;
  geometry.quads = units << (layout_.paired ? 1 : 0);
  geometry.tiles = ceil_div(row_units_, team * units);

  int64_t threads = std::max<int64_t>(tuning_.workgroup_threads, limits_.min_threads);
  if (interleaved_) threads = std::max(threads, team * line_teams());
  // A pixel's channels lie far apart, and memory serves two lines in a row better than one.
  if (interleaved_ && program_.channel_axis < 0)
    threads = std::max(threads, std::min<int64_t>(2 * team * line_teams(), tuning_.team_threads));
  // A workgroup of single threads has nothing to wait for, and starts faster the larger it is.
  if (team == 1) threads = std::max<int64_t>(threads, tuning_.team_threads);
  if (geometry.tiles == 1 && team <= limits_.min_threads) {
    const int64_t item_bytes =
        space_.positions.size * layout_.rows_per_quad() * element_bytes(space_.storage[kInput].type);
    const int64_t least_teams = ceil_power_of_two(ceil_div(kLeastWorkgroupBytes, item_bytes));
    threads = std::max(threads, std::min<int64_t>(least_teams * team, tuning_.team_threads));
  }
  if (spans_unaligned_planes())
    threads = std::max(threads, std::min(team * teams_covering(8 * line_bytes_), max_team_));
  // Subgroup arithmetic spans whole subgroups of unknown size, so it needs the workgroup to itself.
  const bool alone = !interleaved_ && team >= limits_.min_threads && limits_.exchange == Exchange::arithmetic;
  geometry.teams = alone ? 1 : floor_power_of_two(std::min(threads, max_threads_) / team);

  // The head is under a peel long, the tail under a unit, and together they are what the units leave.
  const int64_t unit = layout_.unit_positions();
  const int64_t remainder = space_.positions.size % unit;
  geometry.edges = ceil_div(layout_.peel != 0 ? layout_.peel + remainder : remainder, team);
  return geometry;
}

bool NormGeometries::blocks_fit(const NormGeometry& geometry) const {
  const int64_t reduce_bytes = geometry.local_size() * 8 * layout_.rows_per_quad();
  return geometry.tile_positions() >= block_ && geometry.quads <= kMaxTransformedQuads &&
         block_shared_bytes(program_, geometry, space_.positions.size) + reduce_bytes <= limits_.shared_bytes;
}

NormGeometry NormGeometries::staged() const {
  NormGeometry geometry{.layout = layout_, .quads = space_.positions.size};
  const bool is_wide =
      space_.storage[kInput].type == DType::f32 || space_.storage[kOutput].type == DType::f32;
  const int64_t cells_each = (geometry.quads | 1) * (is_wide ? 2 : 1);
  const int64_t wanted = std::max<int64_t>(tuning_.workgroup_threads, tuning_.team_threads / geometry.quads);
  const int64_t fitting = std::min(limits_.max_threads, limits_.shared_bytes / 8 / cells_each);
  geometry.teams = std::max(floor_power_of_two(std::min(wanted, fitting)), limits_.min_threads);
  geometry.staged_cells = geometry.teams * cells_each;
  return geometry;
}

std::optional<NormGeometry> NormGeometries::whole() const {
  if (layout_.staged) return staged();
  const std::optional<NormGeometry> geometry = held();
  return geometry || tuning_.looped_quads == 0 ? geometry : looped();
}

std::optional<NormGeometry> NormGeometries::looped() const {
  if (program_.batch_invariant && space_.positions.size > kMaxInvariantLoop) return std::nullopt;
  const int64_t beside = interleaved_ ? line_teams() : 1;
  // A row that is too short to be split has fewer teams beside it instead.
  const int64_t most = space_.positions.size < kShortestSplitInterleavedRow ? max_team_ : max_team_ / beside;
  const int64_t threads = std::clamp<int64_t>(tuning_.team_threads, limits_.min_threads, max_team_);
  const int64_t max_units = units_of(std::min<int64_t>(tuning_.looped_quads, max_tile_quads_ / max_team_));
  const int64_t block_units = block_ / layout_.unit_positions();
  int64_t team = floor_power_of_two(threads / beside);
  while ((team * max_units < row_units_ || team * kMinButterflyUnits < block_units) && team * 2 <= most)
    team *= 2;
  if (team * max_units < row_units_) return std::nullopt;
  NormGeometry geometry = in_laps(finish(team, ceil_div(row_units_, team)));
  if (interleaved_) geometry.teams = std::min(geometry.teams, floor_power_of_two(max_team_) / team);
  return block_ == 0 || blocks_fit(geometry) ? std::optional(geometry) : std::nullopt;
}

NormGeometry NormGeometries::in_laps(NormGeometry geometry) const {
  if (tuning_.looped_quads == 0) return geometry;
  const int64_t units = geometry.held_units();
  const int64_t unit_positions = geometry.layout.unit_positions();
  // A lap holds whole blocks.
  const int64_t lap_units = block_ == 0
                                ? floor_power_of_two(std::min<int64_t>(tuning_.lap_loads, units))
                                : std::max(kMinButterflyUnits, block_ / (geometry.team * unit_positions));
  geometry.quads = lap_units << (geometry.layout.paired ? 1 : 0);
  geometry.laps = ceil_div(units, lap_units);
  geometry.tiles = ceil_div(space_.positions.size / unit_positions, geometry.tile_units());
  return geometry;
}

/// A norm over the channels of a large image whose planes are not aligned, as with an odd number of pixels.
/// Each workgroup then wastes part of a sector at both ends of its pixels in every plane, so it takes many
/// pixels.
bool NormGeometries::spans_unaligned_planes() const {
  const Axis& channels = space_.positions[0];
  return interleaved_ && layout_.lanes == kAlong && program_.channel_axis < 0 &&
         space_.rows[0].strides[kInput] == 1 && channels.strides[kInput] >= kLargePlane && channels.size != 4;
}

int64_t NormGeometries::wanted_quads() const {
  const int64_t quads = tuning_.row_quads;
  if (spans_unaligned_planes()) return 4 * quads;
  // Four rows, edges or exponentials add to what a thread does besides moving data, so it takes more data.
  if (layout_.lanes == kAcross || layout_.peel != 0) return 2 * density_ * quads;
  if (program_.exponentiates()) return 2 * quads;
  // With as few quads of 16-bit data, too few bytes would be on their way to keep fast memory busy.
  return density_ == 2 && !interleaved_ ? quads * 3 / 2 : quads;
}

std::optional<NormGeometry> NormGeometries::held() const {
  int64_t max_quads = std::min<int64_t>(tuning_.max_loads, 1024) * density_;
  // The widest rows run one workgroup to a processor, which pays only while there is little arithmetic to
  // a byte. Otherwise tiles are faster.
  if (density_ == 2 && layout_.lanes != kAcross) max_quads = max_quads * 5 / 8;
  if (density_ == 1 && layout_.peel != 0) max_quads = max_quads * 3 / 4;
  const int64_t max_units = units_of(std::min(max_quads, max_tile_quads_ / max_team_));
  const int64_t wanted_units = std::min(units_of(wanted_quads()), max_units);
  if (can_deal_halves(program_, space_.positions.size) && tuning_.rolled_rounds == 0) {
    const int64_t half_units = row_units_ / 2;
    const int64_t team = ceil_power_of_two(ceil_div(half_units, 3));
    NormGeometry geometry = finish(std::min(team, max_team_), 2 * ceil_div(half_units, team));
    geometry.deals_halves = true;
    if (team <= max_team_) return geometry;
  }
  if (block_ != 0) {
    // The tables of a rotary embedding take registers too.
    const int64_t padded = ceil_power_of_two(row_units_);
    const int64_t units =
        std::max({program_.rope_distance != 0 ? 1 : floor_power_of_two(wanted_units), kMinButterflyUnits,
                  padded / floor_power_of_two(std::min<int64_t>(tuning_.team_threads, max_team_))});
    const int64_t capped = std::min(units, std::max(floor_power_of_two(max_units), kMinButterflyUnits));
    const int64_t team = std::max<int64_t>(padded / capped, 1);
    if (team > max_team_) return std::nullopt;
    NormGeometry geometry = finish(team, capped);
    // Rather fewer rows to a workgroup than a row split over several.
    while (!blocks_fit(geometry) && geometry.teams > 1 && geometry.local_size() > limits_.min_threads)
      geometry.teams /= 2;
    return blocks_fit(geometry) ? std::optional(geometry) : std::nullopt;
  }
  int64_t team = team_for(row_units_, wanted_units, max_units);
  if (interleaved_) {
    // Leave room for the teams beside it, unless the row can neither be looped over nor be split instead.
    const int64_t beside = line_teams();
    const int64_t least = ceil_power_of_two(ceil_div(row_units_, max_units));
    team = std::max(
        floor_power_of_two(std::min(ceil_div(row_units_, wanted_units), tuning_.team_threads / beside)),
        least);
    const bool has_other_way =
        tuning_.looped_quads != 0 || space_.positions.size >= kShortestSplitInterleavedRow;
    if (team * beside > max_team_ && has_other_way) return std::nullopt;
  }
  // A general kernel gives each of four rows a lane.
  if (space_.size_varies()) team = std::max(team, layout_.rows_per_quad());
  if (team > max_team_) return std::nullopt;
  return finish(team, ceil_div(row_units_, team));
}

std::optional<NormGeometry> NormGeometries::split(int64_t threads, int64_t loads,
                                                  int64_t partial_bytes) const {
  // One entry of each row's allowance is for its merged statistics.
  const int64_t row_bytes = space_.positions.size * element_bytes(space_.storage[kInput].type);
  const int64_t max_tiles = std::max<int64_t>((row_bytes - 1) / 100 / partial_bytes - 1, 1);
  const int64_t min_tile_units = std::max(ceil_div(row_units_, max_tiles), block_ / layout_.unit_positions());

  int64_t team = std::clamp(floor_power_of_two(threads), limits_.min_threads, max_threads_);
  if (interleaved_) {
    team = std::max(team / line_teams(), layout_.rows_per_quad());
  }
  int64_t units = units_of(std::min(loads * density_, max_tile_quads_ / team));
  if (block_ != 0) {
    units = std::clamp(floor_power_of_two(units), kMinButterflyUnits, kMaxTransformedQuads / 4);
    // Shrink to what shared memory can exchange, then let the block size have the last word.
    while (team > limits_.min_threads &&
           team * (units * 8 + 8 * layout_.rows_per_quad()) > limits_.shared_bytes)
      team /= 2;
  }
  const int64_t max_units = kMaxThreadQuads >> (layout_.paired ? 1 : 0);
  while (team * units < min_tile_units && team < general_threads()) team *= 2;
  while (team * units < min_tile_units && units * 2 <= max_units) units *= 2;

  NormGeometry geometry = finish(team, units);
  if (!interleaved_) geometry.teams = 1;
  if (block_ != 0 && !blocks_fit(geometry)) return std::nullopt;
  return geometry;
}

NormGeometry NormGeometries::scattered(int64_t positions) const {
  NormGeometry geometry{.layout = {kAlong}, .interleaved = space_.rows[0].size > 1};
  if (positions < 4 || space_.positions.size % 4 != 0 || !moves_whole_units(space_, geometry.layout))
    geometry.layout = {kSingle};
  const int64_t units = std::max<int64_t>(positions / geometry.layout.unit_positions(), 1);
  geometry.quads = std::min(units, geometry.layout.lanes == kSingle ? int64_t{32} : int64_t{8});
  geometry.team = std::min<int64_t>(units / geometry.quads, 4);
  geometry.teams = std::clamp<int64_t>(128, limits_.min_threads, max_threads_) / geometry.team;
  geometry.tiles = ceil_div(space_.positions.size, geometry.tile_positions());
  return in_laps(geometry);
}

/// Where registers can hold the whole tensor, every processor should be busy, and no tile wait for a place.
int64_t NormGeometries::resident_loads(int64_t threads, int64_t usual) const {
  if (!space_.size_varies() || space_.spares_scratch) return usual;
  const int64_t loads_a_processor = space_.input_kib() * 64 / threads / tuning_.single_read_tiles;
  // Tiles of twice the size share their other registers, which makes room for two more of the usual ones.
  if (loads_a_processor >= kRoomTiles * usual)
    return loads_a_processor < (kRoomTiles + 2) * usual ? 2 * usual : usual;
  // Four sums a tile cost more than smaller tiles save.
  if (layout_.lanes == kAcross) return usual;
  return std::min(floor_power_of_two(std::max<int64_t>(loads_a_processor / kBusyTiles, 2)), usual);
}

std::optional<NormGeometry> NormGeometries::resident(int64_t group_rows) const {
  if (interleaved_) return std::nullopt;
  // A group that cuts through packs also waits for the packs at its ends.
  const int64_t items = ceil_div(group_rows + layout_.rows_per_quad() - 1, layout_.rows_per_quad());
  const auto fitting = [&](int64_t threads, int64_t loads, int64_t copies) {
    const std::optional<NormGeometry> geometry = split(threads, loads, 2 * kPartialBytes);
    const bool fits =
        geometry &&
        geometry->tiles * items * copies <= std::min(tuning_.single_read_tiles, kMaxResidentTiles) &&
        geometry->partials_each(group_rows) <= kMaxKeptPartials;
    return fits ? geometry : std::nullopt;
  };
  // A small group is done sooner in more, smaller tiles.
  const int64_t fewest = std::max(tuning_.tile_threads, 1U);
  const int64_t usual = std::max(tuning_.tile_loads / 2, 1U);
  const int64_t wanted = resident_loads(fewest, usual);
  std::optional<NormGeometry> geometry;
  for (int64_t loads = wanted; !geometry && loads <= std::max(wanted, usual); loads *= 2)
    geometry = fitting(fewest, loads, 2);
  // The largest tiles fill a compute unit, and leave memory idle while they wait. That pays only if no others
  // follow.
  const bool others_follow = space_.size_varies() && space_.rows.size > items * layout_.rows_per_quad();
  const int64_t most = others_follow ? max_team_ / 2 : max_team_;
  for (int64_t threads = fewest; !geometry && (threads == fewest || threads <= most); threads *= 2)
    geometry = fitting(threads, tuning_.tile_loads, 1);
  return geometry;
}

std::optional<NormGeometry> NormGeometries::pooling() const {
  const int64_t beside = interleaved_ ? teams_covering(line_bytes_ / 4) : 1;
  const int64_t wanted_team = ceil_power_of_two(ceil_div(row_units_, units_of(2)));
  // Each workgroup reads all channels' norms, so there should not be many.
  const int64_t wanted_threads =
      std::min<int64_t>(std::max<int64_t>(wanted_team * beside, 512), tuning_.team_threads);
  const int64_t threads =
      std::clamp(floor_power_of_two(wanted_threads), limits_.min_threads, general_threads());
  const int64_t team =
      std::max({std::min(wanted_team, threads / beside), layout_.rows_per_quad(), layout_.peel});
  const int64_t units = ceil_div(row_units_, team);
  if (units > units_of(tuning_.max_loads) ||
      threads * (8 * layout_.rows_per_quad() + 4) > limits_.shared_bytes)
    return std::nullopt;
  NormGeometry geometry = finish(team, units);
  geometry.teams = threads / team;
  geometry.pools = true;
  return geometry;
}

NormGeometry NormGeometries::streaming(const NormGeometry& split) const {
  if (block_ != 0) return split;
  const int64_t threads =
      std::clamp(floor_power_of_two(tuning_.tile_threads), limits_.min_threads, max_threads_);
  const int64_t side_by_side = interleaved_ ? space_.rows[0].size / layout_.rows_per_quad() : 1;
  const int64_t teams = std::min(floor_power_of_two(side_by_side), limits_.min_threads);
  // Interleaved threads each fetch the statistics of rows of their own, and so take more data.
  const int64_t quads = tuning_.row_quads * density_ * (interleaved_ ? 2 * density_ : 1);
  NormGeometry geometry = in_laps(finish(threads / teams, units_of(quads)));
  geometry.teams = teams;
  const bool countable = space_.rows.size * geometry.tiles <= kMaxGroupElements;
  return countable && geometry.tile_positions() <= split.tile_positions() ? geometry : split;
}

NormGeometry NormGeometries::over_partials(int64_t team) const {
  NormGeometry geometry;
  geometry.team = team == 1 ? 1 : std::clamp(ceil_power_of_two(team), limits_.min_threads, general_threads());
  geometry.teams = team == 1 ? std::clamp<int64_t>(128, limits_.min_threads, max_threads_) : 1;
  return geometry;
}

std::optional<NormGeometry> NormGeometries::general(NormGeometry fitted) const {
  // The order in which a workgroup pools follows its size.
  const int64_t teams = fitted.pools ? fitted.teams : general_threads() / ceil_power_of_two(fitted.team);
  if (teams == 0 || fitted.team < fitted.layout.rows_per_quad()) return std::nullopt;
  const int64_t units = fitted.tile_units() / fitted.team;
  const int64_t loads =
      std::clamp<int64_t>(tuning_.lap_loads, 1, 8) * (fitted.layout.lanes == kSingle ? 2 : 1);
  // A lap must not reach into the next tile.
  const int64_t lap_units = fitted.tiles == 1 ? loads : std::gcd(loads, units);
  fitted.general = true;
  fitted.layout.peel = general_peel_;
  fitted.teams = teams;
  fitted.quads = lap_units << (fitted.layout.paired ? 1 : 0);
  fitted.laps = ceil_div(units, lap_units);
  if (fitted.layout.peel != 0) fitted.edges = std::max<int64_t>(fitted.edges, 2);
  return fitted;
}

}  // namespace vknorm
