#include "plan/rows/pass_writer.h"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/errors.h"
#include "base/sizes.h"
#include "plan/common/dispatches.h"
#include "plan/rows/blocks.h"
#include "plan/rows/layout.h"
#include "shaders/reductions/reductions.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

struct PassName {
  const char* strategy;
  const char* reason;
};

constexpr std::array<PassName, 8> kPassNames = {{
    {"norm/whole", "a row or group fits the registers of one team of threads, so it is read once"},
    {"norm/partial", "a group exceeds one team of threads, so each tile's statistics go to scratch"},
    {"norm/merge", "a group has too many tiles for each of them to merge all statistics itself"},
    {"norm/apply", "each tile is read again and normalized with its group's statistics"},
    {"norm/apply", "each tile is read again and normalized with its group's merged statistics"},
    {"norm/single-read",
     "a group's tiles fit the device together, so each waits for the others in registers"},
    {"norm/clear", "scratch may hold anything, so the tiles' statistics are marked as unpublished"},
    {"norm/pool", "each channel's factor depends on the norms of all channels of its sample"},
}};

constexpr const char* kLoopedReason =
    "one team of threads loops over a row or group that its registers cannot hold, so it is read twice";

constexpr PassName kGivenName = {"norm/given",
                                 "there are no statistics to compute, so each tile is done by itself"};

constexpr const char* kGeneralReason =
    "a general kernel, which loops over any size, saves compiling one that is fitted to this size";

/// A thread that polls longer would meet the loop limit of software drivers.
constexpr uint32_t kMaxPolls = 16384;

/// The longest row whose weights are prefetched.
constexpr int64_t kMaxTouchedWeights = 8192;

/// A team sums in two levels (team.glsl). Returns how many threads gather the first level's results.
int64_t gatherers(Exchange exchange, int64_t team, int64_t rows, int64_t subgroup_size) {
  if (exchange != Exchange::shuffle) return team * rows <= 8 ? team : int64_t{1} << (floor_log2(team) / 2);
  // Reading four cells one after another takes less time than the shuffles that would replace it.
  const int64_t subgroups = std::max<int64_t>(team / subgroup_size, 1);
  return std::min(
      {ceil_power_of_two(ceil_div(subgroups, 4)), floor_power_of_two(subgroups), subgroup_size / rows});
}

/// Appends the borders' constants to the kernel's. They must come right after the steps (borders.glsl).
void describe_borders(const Borders& borders, Pass& pass) {
  const uint32_t first_id = pass.append(std::bit_cast<uint32_t>(borders.constant)) + 1;
  for (uint32_t id = 1; id < kBorderIdCount; ++id) pass.append(0);
  const auto [top, bottom, left, right] = borders.widths;
  uint32_t field = kFillField;
  for (const int64_t byte :
       std::array<int64_t, kPitchField>{borders.fill, borders.pack, top, bottom, left, right})
    pass.specialize_byte(first_id, field++, static_cast<uint32_t>(byte));
  for (const int64_t divisor : {borders.pitch, borders.image_stride}) {
    pass.specialize_byte(first_id, field++, pass.refer_to(divisor));
    pass.specialize_byte(first_id, field++, pass.refer_to(division_magic(divisor)));
  }
  pass.specialize_byte(first_id, kHeightField, pass.refer_to(borders.height));
}

}  // namespace

/// A row norm that is not split needs no general kernel, since the model fixes its width.
bool PassWriter::may_be_general(uint32_t kind) const {
  return kind != kClearPass && kind != kPoolPass && (kind != kWholePass || space_.size_varies()) &&
         !program_.holds_blocks();
}

PassWriter::Form PassWriter::form_of(uint32_t kind, const NormGeometry& fitted) const {
  if (!may_be_general(kind)) return {fitted, false};
  const std::optional<NormGeometry> general = chooser_.generalize(fitted);
  // Subgroup arithmetic needs a workgroup to itself.
  if (!general || exchange_for(fitted) == Exchange::arithmetic) return {fitted, false};
  return {space_.general && kind != kSingleReadPass ? *general : fitted, true};
}

Pass& PassWriter::begin_pass(uint32_t kind, const Form& form, size_t slots) {
  const bool general = form.geometry.general;
  const bool given = program_.reduction == kGiven;
  const PassName& name = given ? kGivenName : kPassNames[kind];
  Pass& pass = plan_.add_pass(space_, slots, name.strategy, general ? kGeneralReason : name.reason);
  pass.statistics_by_group = channels_ > 0;
  pass.has_general_form = form.has_general;
  if (kind != kWholePass) pass.partials = {tiling.partials, kind != kApplyPass && kind != kPremergedPass};
  pass.partials.declared = !given && (kind != kWholePass || general);
  pass.specialize(kPassId, general && kind != kMergePass ? kAnyPass : kind);
  return pass;
}

Status PassWriter::add_partials_pass(uint32_t kind, const NormGeometry& fitted, int64_t items) {
  Form form = form_of(kind, fitted);
  form.geometry.laps = 0;
  Pass& pass = begin_pass(kind, form, 0);
  pass.space.rows.count = pass.space.positions.count = 1;  // Unused, so they should not split pipelines.
  pass.items.count = items;
  if (kind == kPoolPass) {
    // The threads that share one channel's partials.
    const int64_t sharers =
        std::min(floor_power_of_two(tiling.tiles), floor_power_of_two(fitted.team / channels_));
    pass.set_quantity(kPushedGatherers, sharers);
  }
  return finish_pass(kind, form.geometry, 0, pass);
}

/// The number of slots up to the last one that is read before the reduction.
size_t PassWriter::slots_read_first() const {
  size_t slots = space_.slots;
  while (slots > kInput + 1 && !space_.storage[slots - 1].has(Role::before)) --slots;
  return slots;
}

Status PassWriter::add_tile_pass(uint32_t kind, const NormGeometry& fitted) {
  const Form form = form_of(kind, fitted);
  const NormGeometry& geometry = form.geometry;
  const bool only_sums = kind == kPartialPass && !geometry.general;
  Pass& pass = begin_pass(kind, form, only_sums ? slots_read_first() : space_.slots);
  const QuadLayout& layout = geometry.layout;
  Items& items = pass.items;
  items.rows_each = layout.rows_per_quad();
  items.count = ceil_div(space_.rows.size, items.rows_each) * geometry.tiles;
  if (kind != kWholePass) {
    items.tiles = geometry.tiles;
    items.tile_positions = geometry.tile_positions();
    if (geometry.edges > 0) items.tile_margin = 2 * layout.peel + layout.unit_positions();
    if (channels_ == 0 && !tiling.premerged && kind != kSingleReadPass)
      pass.partials.bytes_a_row = static_cast<uint64_t>(tiling.tiles * kPartialBytes);
  }
  if (geometry.interleaved && (kind != kWholePass || geometry.general))
    items.side_by_side = space_.rows[0].size / items.rows_each;
  if (kind == kSingleReadPass) items.indivisible = peer_count(geometry);
  // A workgroup that pools for itself must keep to one sample.
  if (kind == kApplyPass && program_.reduction == kResponse) items.indivisible = geometry.teams;

  uint32_t flags = (geometry.interleaved ? kInterleaved : 0) | (geometry.deals_halves ? kDealsHalves : 0);
  pass.specialize(kFullUnitsId, full_units(kind, geometry));
  if (geometry.laps > 0) {
    flags |= kTakesLaps;
    if (kind == kWholePass && !geometry.general && program_.reduction != kGiven) pass.reason = kLoopedReason;
  } else if (chooser_.holds_16bit() && geometry.quads > 4 && kind != kPartialPass && !layout.staged) {
    flags |= kStaysPacked;
  }
  if (only_sums) {
    for (size_t slot = kOutput; slot < pass.space.slots; ++slot) {
      if (!space_.storage[slot].has(Role::before)) pass.space.storage[slot] = {};
    }
  } else {
    if (touches_weights(kind, geometry))
      flags |= kTouchesWeights | (has_weights_by_position(space_) ? kWeightsByPosition : 0);
    if (program_.holds_blocks()) flags |= kHoldsBlocks;
    if (space_.borders != nullptr) flags |= kFillsBorders;
    describe_results(geometry, pass);
  }
  if (kind == kSingleReadPass) {
    pass.specialize(kPollsId, std::min(profile_.tuning.single_read_polls, kMaxPolls));
    pass.set_quantity(kPeerCount, peer_count(geometry));
    pass.specialize(kKeptPartialsId, geometry.partials_each(group_rows()));
    pass.specialize(kLookAheadId, look_ahead(geometry));
  }
  return finish_pass(kind, geometry, flags, pass);
}

/// Whether the kernel prefetches the weights while it reduces.
bool PassWriter::touches_weights(uint32_t kind, const NormGeometry& geometry) const {
  // It costs code, so tunings that want small kernels go without. It is known to pay only on NVIDIA's GPUs.
  if (profile_.tuning.rolled_rounds != 0 || kind != kWholePass || geometry.laps > 0) return false;
  // With a modulation, the cache has enough loads to serve already.
  if (space_.any(ShapeRule::broadcast, [&](size_t slot) { return space_.storage[slot].has(Role::after); }))
    return false;
  // The weights of a long row would push each other out of the cache.
  const bool by_position = has_weights_by_position(space_);
  if (by_position && geometry.tile_positions() > kMaxTouchedWeights) return false;
  // Packed rows, and groups of a few long channels, read so few weights that a prefetch costs more than it
  // saves.
  return geometry.layout.lanes != kAcross &&
         (by_position || program_.group_channels == 1 || geometry.quads <= kRoomyQuads);
}

/// How many of a thread's first units surely lie within the row, so that the kernel need not check them.
int64_t PassWriter::full_units(uint32_t kind, const NormGeometry& geometry) const {
  // A thread leaves the loop over laps once it has no unit left, so its first unit is always real. But
  // blocks have barriers, and then it must stay.
  if (geometry.laps > 0) return !program_.holds_blocks() ? 1 : 0;
  const QuadLayout& layout = geometry.layout;
  // Peeling off an unaligned start can leave a row one unit shorter.
  const int64_t sure_units = space_.positions.size / layout.unit_positions() - (layout.peel != 0 ? 1 : 0);
  const int64_t full = (sure_units - (geometry.tiles - 1) * geometry.tile_units()) / geometry.team;
  // Split groups of different sizes should share pipelines, so for them it is all units or none.
  // The same holds where a small kernel finishes its quads in a loop (finish_in_turns in results.glsl).
  const bool takes_turns = program_.holds_blocks() && profile_.tuning.rolled_rounds != 0;
  return (kind == kWholePass && !takes_turns) || full == geometry.held_units() ? full : 0;
}

/// The items that wait for each other in a single read: those of one group, or of several where groups begin
/// in the middle of an item's four rows.
int64_t PassWriter::peer_count(const NormGeometry& geometry) const {
  const int64_t rows_each = geometry.layout.rows_per_quad();
  const int64_t rows = channels_ % group_rows() == 0 ? group_rows() : channels_;
  return std::lcm(rows, rows_each) / rows_each * geometry.tiles;
}

/// How many items ahead a waiting workgroup prefetches; 0 for not at all.
int64_t PassWriter::look_ahead(const NormGeometry& geometry) const {
  // It pays only where one group takes most of the device, so that no other works while its tiles wait.
  const Tuning& tuning = profile_.tuning;
  if (geometry.layout.lanes == kSingle || 2 * peer_count(geometry) <= tuning.single_read_tiles) return 0;
  // All tiles of a small tensor start at once.
  if (space_.size_varies() && !space_.spares_scratch && space_.input_kib() <= int64_t{4} * tuning.cached_kib)
    return 0;
  int64_t bytes_each = element_bytes(space_.storage[kInput].type);
  for (size_t slot = kFirstFreeSlot; slot < space_.slots; ++slot) {
    if (space_.storage[slot].has(Role::before)) bytes_each += element_bytes(space_.storage[slot].type);
  }
  const int64_t tile_bytes = geometry.team * geometry.quads * 4 * bytes_each;
  return std::min<int64_t>(int64_t{tuning.cached_kib} * 1024 / tile_bytes, 1 << 20);
}

Exchange PassWriter::exchange_for(const NormGeometry& geometry) const {
  const bool shares_subgroups =
      limits_.exchange == Exchange::arithmetic && (geometry.teams > 1 || space_.size_varies());
  const bool is_alone = geometry.team == 1 && !geometry.general && !program_.holds_blocks();
  return geometry.interleaved || shares_subgroups || is_alone ? Exchange::shared_memory : limits_.exchange;
}

int64_t PassWriter::sum_cells(const NormGeometry& geometry) const {
  if (geometry.team == 1 && !geometry.general) return 1;
  const int64_t threads_per_cell = exchange_for(geometry) == Exchange::shuffle ? profile_.subgroup_size : 1;
  return geometry.local_size() / threads_per_cell * geometry.layout.rows_per_quad();
}

void PassWriter::describe_results(const NormGeometry& geometry, Pass& pass) const {
  for (uint32_t slot = kFirstFreeSlot; slot < space_.slots; ++slot) {
    const Storage& storage = space_.storage[slot];
    if (storage.has(Role::sum)) pass.specialize_byte(kResultSlotsId, 0, slot);
    if (storage.has(ShapeRule::statistics))
      pass.specialize_byte(kResultSlotsId, 1 + storage.kind->which, slot);
  }
  if (!program_.holds_blocks()) return;
  describe_blocks(profile_, program_, geometry, exchange_for(geometry), pass);
}

/// The shader always divides the sum of squares by the count. A program that divides by something else, such
/// as the count less one, gets the same result from a scaled eps and a gain on rstd (sums.glsl).
void PassWriter::describe_divisor(Pass& pass) const {
  const auto count = static_cast<double>(space_.positions.size * group_rows());
  const double ratio = count / (program_.sums_squares ? 1 : count - program_.correction);
  const double eps = program_.eps / (program_.eps_mode == kEpsInside ? ratio : std::sqrt(ratio));
  pass.set_quantity(kFactor, std::bit_cast<uint32_t>(static_cast<float>(eps)));
  pass.specialize_byte(kReductionId, kEpsModeByte, program_.eps_mode);
  if (program_.reduction == kResponse || !(program_.sums_squares || program_.correction != 0)) return;
  pass.set_quantity(kGain, std::bit_cast<uint32_t>(static_cast<float>(1 / std::sqrt(ratio))));
  pass.specialize_byte(kReductionId, kHasGainByte, 1);
}

/// Sets the push constants that a pass of this kind reads. The offsets count from the start of scratch.
void PassWriter::describe_quantities(uint32_t kind, const NormGeometry& geometry, Pass& pass) const {
  const bool any_pass = geometry.general && kind != kMergePass;
  const auto may_be = [&](auto... kinds) { return any_pass || ((kind == kinds) || ...); };
  const bool holds_tiles = kind != kClearPass && kind != kMergePass && kind != kPoolPass;
  const bool has_partials = program_.reduction != kGiven;
  const bool is_split = any_pass || kind != kWholePass;
  if (any_pass) pass.set_quantity(kPushedPass, kind);
  if (has_partials && (any_pass || (is_split && kind != kPremergedPass)))
    pass.set_quantity(kPartialsOffset, 0);
  if (kind == kClearPass) return;
  if (has_partials && may_be(kMergePass, kPoolPass, kPremergedPass, kSingleReadPass))
    pass.set_quantity(kMergedOffset, space_.rows.size * tiling.tiles);
  pass.set_quantity(kRowLength, space_.positions.size);
  if (is_split) pass.set_quantity(kTileCount, holds_tiles ? geometry.tiles : tiling.tiles);
  if (is_split && holds_tiles) pass.set_quantity(kTileMagic, division_magic(geometry.tiles));
  if (is_split && geometry.laps > 0) pass.set_quantity(kLoopedUnits, geometry.tile_units());
  const bool divides = program_.reduction == kMoments || program_.reduction == kSquares;
  const bool pools = kind == kPoolPass || (program_.reduction == kResponse && may_be(kApplyPass));
  if (pools || (divides && may_be(kWholePass, kApplyPass, kPremergedPass, kSingleReadPass)))
    describe_divisor(pass);
  if (geometry.layout.staged) pass.set_quantity(kRowCount, space_.rows.size);
  if (channels_ > 0 && (any_pass || kind != kPartialPass)) {
    pass.set_quantity(kGroupChannels, program_.group_channels);
    pass.set_quantity(kSampleChannels, channels_);
    pass.set_quantity(kGroupMagic, division_magic(program_.group_channels));
    pass.set_quantity(kSampleMagic, division_magic(channels_));
  }
}

void PassWriter::describe_steps(bool only_sums, Pass& pass) const {
  const size_t before = program_.steps.count_before_reduction();
  const size_t count = only_sums ? before : program_.steps.count();
  pass.specialize(kStepsId, pass.kernel.specialization_count);
  pass.specialize(kStepsBeforeId, static_cast<int64_t>(before));
  pass.specialize(kStepsAfterId, static_cast<int64_t>(count - before));
  for (const Step& step : program_.steps.list().first(count)) {
    pass.append(step.code());
    pass.append(std::bit_cast<uint32_t>(step.constant));
  }
}

Status PassWriter::finish_pass(uint32_t kind, const NormGeometry& geometry, uint32_t flags,
                               Pass& pass) const {
  const Exchange exchange = exchange_for(geometry);
  pass.kernel.module = &norm_module(exchange, needs_16bit_storage(profile_, pass.space));
  pass.items.per_workgroup = geometry.teams;
  const bool sums = kind != kClearPass && kind != kPremergedPass;
  if (sums && profile_.tuning.rolled_rounds != 0) flags |= kRollsRounds;
  const int64_t rows = geometry.layout.rows_per_quad();
  const int64_t largest_team = geometry.general ? geometry.local_size() : geometry.team;
  if (geometry.general) {
    flags |= kGeneral | kRollsRounds;
    pass.set_quantity(kPushedTeam, geometry.team);
    pass.set_quantity(kPushedGatherers, gatherers(exchange, geometry.team, rows, profile_.subgroup_size));
  }
  pass.specialize(kNormFlagsId, flags | (channels_ > 0 ? kChannelRows : 0));
  pass.specialize_byte(kReductionId, kReductionByte, program_.reduction);
  pass.specialize_byte(kReductionId, kKeepsMeanByte, program_.keeps_mean ? 1 : 0);
  pass.specialize(kTeamSizeId, largest_team);
  pass.specialize(kStagedCellsId, geometry.staged_cells);
  pass.specialize(kEdgesId, geometry.edges);
  pass.specialize(kPeelId, geometry.layout.peel);
  pass.specialize(kSumCellsId, sum_cells(geometry));
  pass.specialize(kGatherersId, gatherers(exchange, largest_team, rows, profile_.subgroup_size));
  describe_quantities(kind, geometry, pass);
  VKNORM_TRY(describe_operands(profile_, geometry.layout, geometry.local_size(), geometry.quads, pass));
  // Two kernels give the same bits only if compilers leave their arithmetic as it is written.
  pass.kernel.exact = may_be_general(kind) && (pass.kernel.specializations[kQuirksId] & kAvoidsPrecise) == 0;
  if (pass.space.slots > 0) describe_steps(kind == kPartialPass && !geometry.general, pass);
  if ((flags & kFillsBorders) != 0) describe_borders(*space_.borders, pass);
  return check_dispatchable(profile_, pass);
}

}  // namespace vknorm
