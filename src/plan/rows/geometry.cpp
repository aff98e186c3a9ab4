// The geometries in which one team takes a whole row, and what all geometries share.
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

/// A row that spans more than a binding has to be split. With batch invariance the layout must not decide
/// that, so all rows longer than this are split.
constexpr int64_t kMaxInvariantLoop = 8192;

/// Interleaved rows are split only from this length on. Shorter ones would have too many statistics for their
/// size.
constexpr int64_t kShortestSplitInterleavedRow = 2048;

/// In pixels. A smaller image needs many workgroups more than it needs wide ones.
constexpr int64_t kLargePlane = 1 << 16;

/// With less to move, workgroups finish faster than an H200 can start them.
constexpr int64_t kLeastWorkgroupBytes = 2048;

}  // namespace

GeometryChooser::GeometryChooser(const DeviceProfile& profile, const RowProgram& program,
                                 const IndexSpace& space)
    : tuning_(profile.tuning),
      program_(program),
      space_(space),
      limits_(workgroup_limits(profile)),
      line_bytes_(cache_line_bytes(profile)),
      quads_per_load_(input_bytes() == 2 && program.steps.count_before_reduction() == 0 ? 2 : 1),
      block_(held_block(program, space.positions.size)),
      layout_(choose_layout(profile, program, space)),
      general_peel_(layout_.peel),
      interleaved_(rows_lie_side_by_side(space, layout_) && !program.batch_invariant && block_ == 0),
      row_units_(space.positions.size / layout_.unit_positions()),
      max_tile_quads_(static_cast<int64_t>(std::min<uint64_t>(profile.max_binding_bytes / 32, 1 << 20))) {
  // A group of 8 channels of 7x7 is aligned, though its channels are not. It shares its general kernel with
  // the unaligned sizes, but its fitted kernel has no ends to peel off.
  if (space.size_varies() && layout_.peel != 0 && space.positions.size % layout_.peel == 0 &&
      moves_whole_units(space, {kAlong, layout_.paired}))
    layout_.peel = 0;
  // To sum through shared memory, each thread needs two floats for each of its rows. Blocks need as much
  // again.
  const int64_t shared_bytes_each = 8 * layout_.rows_per_quad() * (block_ != 0 ? 2 : 1);
  max_threads_ = std::min(limits_.max_threads, floor_power_of_two(limits_.shared_bytes / shared_bytes_each));
  max_team_ = std::clamp<int64_t>(tuning_.max_team_threads / limits_.min_threads * limits_.min_threads,
                                  limits_.min_threads, max_threads_);
}

/// The units that hold as many elements as this many full quads.
int64_t GeometryChooser::units_of(int64_t quads) const {
  const int64_t entries = layout_.lanes == kSingle ? quads * 4 : quads;
  return std::max<int64_t>(std::min(entries, kMaxThreadQuads) >> (layout_.paired ? 1 : 0), 1);
}

/// The interleaved teams whose rows together cover this many adjacent bytes, or all the rows that are
/// adjacent.
int64_t GeometryChooser::teams_covering(int64_t bytes) const {
  const int64_t row_stride = space_.rows[0].strides[space_.leading_slot];
  const int64_t rows = floor_power_of_two(bytes / (std::min<int64_t>(row_stride, 4) * input_bytes()));
  return std::max<int64_t>(std::min(rows, ceil_power_of_two(space_.rows[0].size)) / layout_.rows_per_quad(),
                           1);
}

/// The fewest teams that a workgroup needs if they are interleaved, and else 1. Their rows should cover a
/// cache line, or only a sector if each quad is one of ncnn's packs.
int64_t GeometryChooser::teams_side_by_side() const {
  if (!interleaved_) return 1;
  const bool quads_are_packs = layout_.lanes == kAlong && space_.positions[0].size == 4;
  return teams_covering(quads_are_packs ? line_bytes_ / 4 : line_bytes_);
}

/// Whether this is a norm over the channels of a large image whose planes are not aligned, as with an odd
/// number of pixels. A workgroup then wastes part of a sector at both ends of its pixels in every plane, so
/// it should take many pixels.
bool GeometryChooser::spans_unaligned_planes() const {
  const Axis& channels = space_.positions[0];
  return interleaved_ && layout_.lanes == kAlong && program_.channel_axis < 0 &&
         space_.rows[0].strides[kInput] == 1 && channels.strides[kInput] >= kLargePlane && channels.size != 4;
}

int64_t GeometryChooser::wanted_quads() const {
  const int64_t quads = tuning_.row_quads;
  if (spans_unaligned_planes()) return 4 * quads;
  // Four rows at once, unaligned ends and exponentials each cost a thread a fixed time, so give it more
  // quads.
  if (layout_.lanes == kAcross || layout_.peel != 0) return 2 * quads_per_load_ * quads;
  if (program_.exponentiates()) return 2 * quads;
  // 16-bit quads are half the bytes, so a thread needs more of them in flight to keep fast memory busy. A
  // team that fills three or more subgroups exactly has enough, and more would slow down small tensors.
  const int64_t subgroup_quads = std::max<int64_t>(quads, 1) * limits_.min_threads;
  const bool fills_subgroups = row_units_ >= 3 * subgroup_quads && row_units_ % subgroup_quads == 0;
  return holds_16bit() && !interleaved_ && !fills_subgroups ? quads * 3 / 2 : quads;
}

/// A team is a power of two within one subgroup, or else whole subgroups.
int64_t GeometryChooser::choose_team_size(int64_t wanted_units, int64_t max_units) const {
  const int64_t subgroup = limits_.min_threads;
  const int64_t wanted = ceil_div(row_units_, wanted_units);
  if (wanted <= subgroup) {
    // Round down if rounding up would leave threads idle, and the rest can hold the row.
    const bool rounds_down =
        row_units_ % ceil_power_of_two(wanted) != 0 && row_units_ <= floor_power_of_two(wanted) * max_units;
    const int64_t team = rounds_down ? floor_power_of_two(wanted) : ceil_power_of_two(wanted);
    // Take enough threads for one access to cover a cache line, but only about one for each sector of the
    // row.
    const int64_t position_bytes = layout_.rows_per_quad() * input_bytes();
    const int64_t sectors = ceil_div(space_.positions.size * position_bytes, line_bytes_ / 4);
    const int64_t for_a_line = line_bytes_ / (layout_.unit_positions() * position_bytes);
    // The unaligned ends should come to about one element for each thread.
    return std::min(std::max({team, std::min(ceil_power_of_two(sectors), for_a_line), layout_.peel}),
                    subgroup);
  }
  // One more unit for each thread is cheaper than a second subgroup, which needs a barrier.
  if (row_units_ <= subgroup * std::min(wanted_units + 1, max_units)) return subgroup;
  // Weights that must be loaded one by one make each quad expensive, which favours more threads.
  const bool gathers_weights = !program_.batch_invariant && space_.any(ShapeRule::weights, [&](size_t slot) {
    return choose_access(space_, slot, layout_) == kScalars;
  });
  const int64_t threads = gathers_weights ? max_team_ : tuning_.team_threads;
  const int64_t preferred = std::clamp<int64_t>(threads / subgroup * subgroup, subgroup, max_threads_);
  // Decide the units of a thread first, and then take the fewest threads that cover the row, so that few are
  // idle.
  const int64_t for_preferred = std::min(ceil_div(row_units_, preferred), units_of(kRoomyQuads));
  const int64_t units_each =
      std::min(std::max({wanted_units, for_preferred, ceil_div(row_units_, max_team_)}), max_units);
  return round_up(ceil_div(row_units_, units_each), subgroup);
}

int64_t GeometryChooser::choose_workgroup_size(int64_t team, int64_t tiles) const {
  // Subgroup arithmetic spans whole subgroups of unknown size, so such a team needs the workgroup to itself.
  if (!interleaved_ && team >= limits_.min_threads && limits_.exchange == Exchange::arithmetic) return team;
  int64_t threads =
      std::max<int64_t>({tuning_.workgroup_threads, limits_.min_threads, team * teams_side_by_side()});
  const auto grow_to = [&](int64_t wanted) {
    threads = std::max(threads, std::min<int64_t>(wanted, tuning_.team_threads));
  };
  // A pixel's channels lie far apart, and memory serves two lines in a row better than one.
  if (interleaved_ && program_.channel_axis < 0) grow_to(2 * team * teams_side_by_side());
  // Single threads have nothing to wait for, and a larger workgroup of them starts faster.
  if (team == 1) grow_to(tuning_.team_threads);
  if (tiles == 1 && team <= limits_.min_threads) {
    const int64_t team_bytes = space_.positions.size * layout_.rows_per_quad() * input_bytes();
    grow_to(team * ceil_power_of_two(ceil_div(kLeastWorkgroupBytes, team_bytes)));
  }
  if (spans_unaligned_planes())
    threads = std::max(threads, std::min(team * teams_covering(8 * line_bytes_), max_team_));
  return std::min(threads, max_threads_);
}

NormGeometry GeometryChooser::make_geometry(int64_t team, int64_t units_each) const {
  NormGeometry geometry{.layout = layout_, .interleaved = interleaved_, .team = team};
  geometry.quads = units_each << (layout_.paired ? 1 : 0);
  geometry.tiles = ceil_div(row_units_, team * units_each);
  geometry.teams = floor_power_of_two(choose_workgroup_size(team, geometry.tiles) / team);
  // Whatever the alignment, a row's two ends together have at most this many elements.
  geometry.edges = ceil_div(layout_.peel + space_.positions.size % layout_.unit_positions(), team);
  return geometry;
}

bool GeometryChooser::blocks_fit(const NormGeometry& geometry) const {
  const int64_t bytes_for_sums = geometry.local_size() * 8 * layout_.rows_per_quad();
  return geometry.tile_positions() >= block_ && geometry.quads <= kMaxTransformedQuads &&
         block_shared_bytes(program_, geometry, space_.positions.size) + bytes_for_sums <=
             limits_.shared_bytes;
}

std::optional<NormGeometry> GeometryChooser::take_whole_rows() const {
  if (layout_.staged) return stage_rows();
  const std::optional<NormGeometry> geometry = hold_rows();
  return geometry || tuning_.looped_quads == 0 ? geometry : loop_over_rows();
}

/// Each thread takes four tiny rows, which pass through shared memory (staging.glsl).
NormGeometry GeometryChooser::stage_rows() const {
  NormGeometry geometry{.layout = layout_, .quads = space_.positions.size};
  const bool has_f32 =
      space_.storage[kInput].type == DType::f32 || space_.storage[kOutput].type == DType::f32;
  const int64_t cells_each = (geometry.quads | 1) * (has_f32 ? 2 : 1);
  const int64_t wanted = std::max<int64_t>(tuning_.workgroup_threads, tuning_.team_threads / geometry.quads);
  const int64_t fitting = std::min(limits_.max_threads, limits_.shared_bytes / 8 / cells_each);
  geometry.teams = std::max(floor_power_of_two(std::min(wanted, fitting)), limits_.min_threads);
  geometry.staged_cells = geometry.teams * cells_each;
  return geometry;
}

/// The team keeps its row in registers, so that the row is read once.
std::optional<NormGeometry> GeometryChooser::hold_rows() const {
  if (const std::optional<NormGeometry> halves = hold_rows_by_halves()) return halves;
  // The widest rows leave room for only one workgroup on a compute unit, and nothing then overlaps its
  // arithmetic. So rows with more arithmetic for each byte, which are 16-bit or unaligned ones, are split a
  // little earlier.
  int64_t max_quads = std::min<int64_t>(tuning_.max_loads, 1024) * quads_per_load_;
  if (holds_16bit() && layout_.lanes != kAcross) max_quads = max_quads * 5 / 8;
  if (!holds_16bit() && layout_.peel != 0) max_quads = max_quads * 3 / 4;
  const int64_t max_units = units_of(std::min(max_quads, max_tile_quads_ / max_team_));
  const int64_t wanted_units = std::min(units_of(wanted_quads()), max_units);
  if (block_ != 0) return hold_rows_of_blocks(wanted_units, max_units);

  int64_t team = choose_team_size(wanted_units, max_units);
  if (interleaved_) {
    // Leave room for the other teams of the workgroup, unless the row can neither be looped over nor be
    // split.
    const int64_t others = teams_side_by_side();
    const int64_t wanted =
        floor_power_of_two(std::min(ceil_div(row_units_, wanted_units), tuning_.team_threads / others));
    team = std::max(wanted, ceil_power_of_two(ceil_div(row_units_, max_units)));
    const bool has_other_way =
        tuning_.looped_quads != 0 || space_.positions.size >= kShortestSplitInterleavedRow;
    if (team * others > max_team_ && has_other_way) return std::nullopt;
  }
  // A general kernel needs a thread for each of a quad's rows, and the fitted one must have the same team.
  if (space_.size_varies()) team = std::max(team, layout_.rows_per_quad());
  if (team > max_team_) return std::nullopt;
  return make_geometry(team, ceil_div(row_units_, team));
}

/// For a rotary embedding: a thread holds the same quads of both halves of the row, and so whole pairs. A
/// head of 96 has 12 quads in each half, so each of four threads takes three from each half.
std::optional<NormGeometry> GeometryChooser::hold_rows_by_halves() const {
  if (!can_deal_halves(program_, space_.positions.size) || tuning_.rolled_rounds != 0) return std::nullopt;
  const int64_t team = ceil_power_of_two(ceil_div(row_units_ / 2, 3));
  if (team > max_team_) return std::nullopt;
  NormGeometry geometry = make_geometry(team, 2 * ceil_div(row_units_ / 2, team));
  geometry.deals_halves = true;
  return geometry;
}

/// Where a later step mixes the elements of a block, teams and units are powers of two, and the row is
/// padded.
std::optional<NormGeometry> GeometryChooser::hold_rows_of_blocks(int64_t wanted_units,
                                                                 int64_t max_units) const {
  const int64_t padded_units = ceil_power_of_two(row_units_);
  const int64_t preferred_team = floor_power_of_two(std::min<int64_t>(tuning_.team_threads, max_team_));
  // A rotary embedding takes as few units as it can, since its tables need registers too.
  const int64_t wanted = program_.rope_distance != 0 ? 1 : floor_power_of_two(wanted_units);
  const int64_t units_each =
      std::max(std::min(std::max(wanted, padded_units / preferred_team), floor_power_of_two(max_units)),
               kMinButterflyUnits);
  const int64_t team = std::max<int64_t>(padded_units / units_each, 1);
  if (team > max_team_) return std::nullopt;
  NormGeometry geometry = make_geometry(team, units_each);
  // If shared memory is short, fewer rows in a workgroup are better than a row that is split.
  while (!blocks_fit(geometry) && geometry.teams > 1 && geometry.local_size() > limits_.min_threads)
    geometry.teams /= 2;
  return blocks_fit(geometry) ? std::optional(geometry) : std::nullopt;
}

/// The team goes over its row twice, once to sum and once to normalize. It is still one dispatch.
std::optional<NormGeometry> GeometryChooser::loop_over_rows() const {
  if (program_.batch_invariant && space_.positions.size > kMaxInvariantLoop) return std::nullopt;
  const int64_t others = teams_side_by_side();
  // A row that is too short to be split may take the threads of the teams beside it.
  const int64_t largest_team =
      space_.positions.size < kShortestSplitInterleavedRow ? max_team_ : max_team_ / others;
  const int64_t threads = std::clamp<int64_t>(tuning_.team_threads, limits_.min_threads, max_team_);
  const int64_t max_units = units_of(std::min<int64_t>(tuning_.looped_quads, max_tile_quads_ / max_team_));
  const int64_t block_units = block_ / layout_.unit_positions();
  int64_t team = floor_power_of_two(threads / others);
  while ((team * max_units < row_units_ || team * kMinButterflyUnits < block_units) &&
         team * 2 <= largest_team)
    team *= 2;
  if (team * max_units < row_units_) return std::nullopt;
  NormGeometry geometry = add_laps(make_geometry(team, ceil_div(row_units_, team)));
  if (interleaved_) geometry.teams = std::min(geometry.teams, floor_power_of_two(max_team_) / team);
  return block_ == 0 || blocks_fit(geometry) ? std::optional(geometry) : std::nullopt;
}

NormGeometry GeometryChooser::add_laps(NormGeometry geometry) const {
  if (tuning_.looped_quads == 0) return geometry;
  const int64_t units = geometry.held_units();
  const int64_t unit_positions = geometry.layout.unit_positions();
  // Each lap must hold whole blocks.
  const int64_t lap_units = block_ == 0
                                ? floor_power_of_two(std::min<int64_t>(tuning_.lap_loads, units))
                                : std::max(kMinButterflyUnits, block_ / (geometry.team * unit_positions));
  geometry.quads = lap_units << (geometry.layout.paired ? 1 : 0);
  geometry.laps = ceil_div(units, lap_units);
  geometry.tiles = ceil_div(space_.positions.size / unit_positions, geometry.tile_units());
  return geometry;
}

std::optional<NormGeometry> GeometryChooser::pool_in_workgroups() const {
  // A sector is enough here, since the tensor is in the cache, and it leaves more workgroups than a line
  // would.
  const int64_t others = interleaved_ ? teams_covering(line_bytes_ / 4) : 1;
  const int64_t wanted_team = ceil_power_of_two(ceil_div(row_units_, units_of(2)));
  // Every workgroup reads the norms of all channels, so small workgroups would repeat that too often.
  const int64_t wanted_threads =
      std::min<int64_t>(std::max<int64_t>(wanted_team * others, 512), tuning_.team_threads);
  const int64_t threads =
      std::clamp(floor_power_of_two(wanted_threads), limits_.min_threads, general_threads());
  const int64_t team =
      std::max({std::min(wanted_team, threads / others), layout_.rows_per_quad(), layout_.peel});
  const int64_t units_each = ceil_div(row_units_, team);
  const int64_t shared_bytes = threads * (8 * layout_.rows_per_quad() + 4);
  if (units_each > units_of(tuning_.max_loads) || shared_bytes > limits_.shared_bytes) return std::nullopt;
  NormGeometry geometry = make_geometry(team, units_each);
  geometry.teams = threads / team;
  geometry.pools = true;
  return geometry;
}

std::optional<NormGeometry> GeometryChooser::generalize(NormGeometry fitted) const {
  // One size of workgroup serves all teams. Only the order in which a GRN pools depends on it.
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
