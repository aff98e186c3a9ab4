#include "plan/norm_passes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/errors.h"
#include "base/sizes.h"
#include "plan/butterflies.h"
#include "plan/dispatches.h"
#include "plan/norm_geometry.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

struct PassName {
  const char* strategy;
  const char* reason;
};

constexpr std::array<PassName, 6> kPassNames = {{
    {"norm/whole", "a row or group fits the registers of one team of threads, so it is read once"},
    {"norm/partial", "a group exceeds one team of threads, so each tile's statistics go to scratch"},
    {"norm/merge", "a group has too many tiles for each of them to merge all statistics itself"},
    {"norm/apply", "each tile is read again and normalized with its group's statistics"},
    {"norm/clear", "scratch may hold anything, so the tiles' statistics are marked as unpublished"},
    {"norm/single-read",
     "a group's tiles fit the device together, so each waits for the others in registers"},
}};

/// A tile merges its group's partials itself while that is at most this many loads a thread.
constexpr int64_t kMaxPartialsPerThread = 4;

constexpr int64_t kMaxQuadExchangeBytes = 16384;
constexpr int64_t kMaxTouchedPositions = 8192;

/// A thread that polls longer would meet the loop limit of software drivers.
constexpr uint32_t kMaxPolls = 16384;

/// The width of the middle level of a team's sum (team.glsl).
int64_t gatherers(Exchange exchange, const NormGeometry& geometry, int64_t subgroup_size) {
  const int64_t rows = geometry.layout.rows_per_quad();
  if (exchange != Exchange::shuffle) {
    return geometry.team * rows <= 8 ? geometry.team : int64_t{1} << (floor_log2(geometry.team) / 2);
  }
  // Reading four slots one after another takes less time than the shuffles that would replace it.
  const int64_t subgroups = std::max<int64_t>(geometry.team / subgroup_size, 1);
  return std::min(
      {ceil_power_of_two(ceil_div(subgroups, 4)), floor_power_of_two(subgroups), subgroup_size / rows});
}

class NormPasses {
 public:
  NormPasses(const DeviceProfile& profile, const NormSpec& spec, const IndexSpace& space, int64_t channels,
             const BufferRange& scratch, Plan& plan)
      : profile_(profile),
        spec_(spec),
        space_(space),
        channels_(channels),
        scratch_(scratch),
        plan_(plan),
        geometries_(profile, spec, space),
        limits_(workgroup_limits(profile)) {}

  Status run() {
    if (channels_ == 0) {
      if (const auto whole = geometries_.whole()) return add_tile_pass(kWholePass, *whole);
    }
    if (try_single_read()) return {};
    const std::optional<NormGeometry> split =
        geometries_.split(profile_.tuning.tile_threads, profile_.tuning.tile_loads);
    if (!split) {
      return unsupported(
          "a rotation in blocks of ", spec_.rotate,
          " exceeds one workgroup of this device; use a smaller block, or an FWHT layer after the norm");
    }
    const int64_t group_partials = split->tiles * group_rows();
    premerged_ = group_partials * split->layout.rows_per_quad() > split->team * kMaxPartialsPerThread ||
                 (split->interleaved && group_partials > 1);
    VKNORM_TRY(reserve_partials(*split));
    VKNORM_TRY(add_tile_pass(kPartialPass, *split));
    if (premerged_) {
      // A power of four, so that sizes share pipelines.
      const int64_t team = int64_t{1} << round_up(std::max(ceil_log2(group_partials / 2), 1), 2);
      VKNORM_TRY(add_partials_pass(kMergePass, geometries_.over_partials(team), group_count()));
    }
    return add_tile_pass(kApplyPass, premerged_ ? geometries_.streaming(*split) : *split);
  }

 private:
  int64_t group_rows() const { return channels_ == 0 ? 1 : std::min(spec_.group_channels, channels_); }

  int64_t group_count() const {
    const int64_t rows = space_.rows.size;
    return channels_ == 0 ? rows : rows / channels_ * ceil_div(channels_, spec_.group_channels);
  }

  bool try_single_read() {
    // In batch-invariant mode the number of rows must not decide, through the bindings, which plan runs.
    if (profile_.tuning.single_read_tiles == 0 || spec_.params.batch_invariant) return false;
    const std::optional<NormGeometry> split = geometries_.resident(group_rows());
    if (!split) return false;
    const uint64_t earlier_scratch = plan_.scratch_bytes;
    const Pass* const earlier_end = plan_.end();
    if (reserve_partials(*split).ok() &&
        add_partials_pass(kClearPass, geometries_.over_partials(1), space_.rows.size * split->tiles).ok() &&
        add_tile_pass(kSingleReadPass, *split).ok()) {
      return true;
    }
    // Typically a group exceeds a binding, which the two-read plan can cut anywhere.
    plan_.drop_passes(static_cast<size_t>(plan_.end() - earlier_end));
    plan_.scratch_bytes = earlier_scratch;
    return false;
  }

  Status reserve_partials(const NormGeometry& split) {
    tiles_ = split.tiles;
    const int64_t entries = space_.rows.size * tiles_ + (premerged_ ? group_count() : 0);
    if (entries >= int64_t{1} << 27) return unsupported("too large: the statistics of ", entries, " tiles");
    const auto bytes = static_cast<uint64_t>(entries * kPartialBytes);
    // The parts of a problem run one after another, so they can use the same scratch.
    plan_.scratch_bytes = std::max(plan_.scratch_bytes, bytes);
    partials_ = aligned_window(profile_, {scratch_.handle, scratch_.offset, bytes});
    return {};
  }

  Pass& begin_pass(uint32_t kind) {
    Pass& pass = plan_.add_pass(space_, kPassNames[kind].strategy, kPassNames[kind].reason);
    pass.statistics_by_group = channels_ > 0;
    pass.uses_partials = kind != kWholePass;
    pass.writes_partials = kind != kApplyPass;
    pass.partials = partials_;
    specialize(pass, kPassId, kind);
    return pass;
  }

  Status add_partials_pass(uint32_t kind, const NormGeometry& geometry, int64_t items) {
    Pass& pass = begin_pass(kind);
    pass.space.storage = {};
    pass.space.rows.count = pass.space.positions.count = 1;  // Unused, so they should not split pipelines.
    pass.items.count = items;
    schedule_no_butterflies(pass);
    return finish_pass(geometry, 0, pass);
  }

  Status add_tile_pass(uint32_t kind, const NormGeometry& geometry) {
    Pass& pass = begin_pass(kind);
    const QuadLayout& layout = geometry.layout;
    Items& items = pass.items;
    items.rows_each = layout.rows_per_quad();
    items.count = ceil_div(space_.rows.size, items.rows_each) * geometry.tiles;
    if (kind != kWholePass) {
      items.tiles = geometry.tiles;
      items.tile_positions = geometry.tile_positions();
      items.tile_margin = 2 * layout.peel + layout.unit_positions();
      if (geometry.interleaved) items.side_by_side = space_.rows[0].size / items.rows_each;
    }
    // A workgroup may have to read any tile of its group.
    if (kind == kSingleReadPass)
      items.granule = geometry.tiles * (channels_ == 0 ? 1 : channels_ / items.rows_each);

    uint32_t flags = geometry.interleaved ? kInterleaved : 0;
    // Peeling can cost a row one unit.
    const int64_t sure_units = space_.positions.size / layout.unit_positions() - (layout.peel != 0 ? 1 : 0);
    const int64_t in_last_tile =
        sure_units - (geometry.tiles - 1) * geometry.tile_positions() / layout.unit_positions();
    const int64_t full_units = in_last_tile / geometry.team;
    // Split groups of different sizes should share pipelines, so their tiles count as full or not at all.
    const bool all_full = full_units == geometry.quads >> (layout.paired ? 1 : 0);
    specialize(pass, kFullUnitsId, kind == kWholePass || all_full ? full_units : 0);
    if (geometries_.has_weights_by_position()) flags |= kWeightsByPosition;
    if (geometries_.holds_16bit() && geometry.quads > 4 && kind != kPartialPass && !layout.staged)
      flags |= kStaysPacked;
    schedule_no_butterflies(pass);
    if (kind == kPartialPass) {
      for (size_t operand = 0; operand < kOperandCount; ++operand) {
        if (operand != kInput && operand != kResidual) pass.space.storage[operand] = {};
      }
    } else {
      if (kind == kApplyPass && premerged_) flags |= kPremerged;
      // Weights by position crowd the cache once a row is long.
      const bool fit =
          !geometries_.has_weights_by_position() || geometry.tile_positions() <= kMaxTouchedPositions;
      // Four rows need so few weights that touching them costs more than it saves.
      const bool pays = kind == kSingleReadPass || (kind == kWholePass && layout.lanes != kAcross);
      if (fit && pays) flags |= kTouchesWeights;
      describe_epilogue(geometry, pass);
    }
    if (kind == kSingleReadPass) {
      specialize(pass, kPollsId, std::min(profile_.tuning.single_read_polls, kMaxPolls));
      specialize(pass, kLookAheadId, look_ahead(geometry));
    }
    return finish_pass(geometry, flags, pass);
  }

  /// In tiles.
  int64_t look_ahead(const NormGeometry& geometry) const {
    if (geometry.layout.lanes == kSingle) return 0;
    int64_t bytes_each = element_bytes(space_.storage[kInput].type);
    if (space_.has(kResidual)) bytes_each += element_bytes(space_.storage[kResidual].type);
    const int64_t tile_bytes = geometry.team * geometry.quads * 4 * bytes_each;
    return std::min<int64_t>(int64_t{profile_.tuning.look_ahead_kib} * 1024 / tile_bytes, 1 << 20);
  }

  Exchange exchange_for(const NormGeometry& geometry) const {
    const bool shares_subgroups = limits_.exchange == Exchange::arithmetic && geometry.teams > 1;
    return geometry.interleaved || shares_subgroups || (geometry.team == 1 && spec_.rotate == 0)
               ? Exchange::shared_memory
               : limits_.exchange;
  }

  int64_t reduce_slots(const NormGeometry& geometry) const {
    if (geometry.team == 1) return 1;
    const int64_t threads_per_slot = exchange_for(geometry) == Exchange::shuffle ? profile_.subgroup_size : 1;
    return geometry.local_size() / threads_per_slot * geometry.layout.rows_per_quad();
  }

  void describe_epilogue(const NormGeometry& geometry, Pass& pass) const {
    specialize(pass, kActivationId, static_cast<int64_t>(spec_.params.activation));
    specialize(pass, kWeightOffsetId, std::bit_cast<uint32_t>(spec_.params.weight_offset));
    if (spec_.rotate == 0) return;
    ButterflyTile tile;
    tile.threads = geometry.local_size();
    tile.quads = geometry.quads;
    tile.layout = geometry.layout;
    tile.stages = static_cast<uint32_t>((spec_.rotate - 1) * geometry.layout.rows_per_quad());
    tile.load_window = floor_log2(geometry.team);
    // Fusing a rotation pays most for a few rows, where latency is what counts.
    const int64_t quad_bytes = tile.threads * tile.quads * 16;
    tile.exchanges_quads = quad_bytes <= kMaxQuadExchangeBytes &&
                           quad_bytes + reduce_slots(geometry) * 8 <= limits_.shared_bytes;
    schedule_butterflies(profile_, exchange_for(geometry), tile, pass);
    const auto scale = static_cast<float>(1 / std::sqrt(static_cast<double>(spec_.rotate)));
    specialize(pass, kRotationScaleId, std::bit_cast<uint32_t>(scale));
  }

  Status finish_pass(const NormGeometry& geometry, uint32_t flags, Pass& pass) const {
    const Exchange exchange = exchange_for(geometry);
    pass.kernel.module = &norm_module(exchange, needs_16bit_storage(profile_, pass.space));
    pass.kernel.specialization_count = kNormIdCount;
    pass.items.per_workgroup = geometry.teams;
    specialize(pass, kNormFlagsId,
               flags | (spec_.centered ? kCentered : 0) | (channels_ > 0 ? kChannelRows : 0));
    specialize(pass, kTeamSizeId, geometry.team);
    specialize(pass, kStagedSlotsId, geometry.staged_slots);
    specialize(pass, kEdgesId, geometry.edges);
    specialize(pass, kPeelId, geometry.layout.peel);
    specialize(pass, kReduceSlotsId, reduce_slots(geometry));
    specialize(pass, kGatherersId, gatherers(exchange, geometry, profile_.subgroup_size));
    VKNORM_TRY(describe_operands(profile_, geometry.layout, geometry.local_size(), geometry.quads,
                                 kOperandCount, pass));

    PushConstants& push = pass.push;
    push.factor = spec_.params.eps;
    push.tile_count = static_cast<uint32_t>(pass.space.has(kInput) ? geometry.tiles : tiles_);
    push.tile_magic = division_magic(push.tile_count);
    push.partials_offset = static_cast<uint32_t>((scratch_.offset - partials_.offset) / kPartialBytes);
    push.merged_offset = push.partials_offset + static_cast<uint32_t>(space_.rows.size * tiles_);
    if (geometry.layout.staged) push.channel_bound = static_cast<uint32_t>(space_.rows.size);
    if (channels_ > 0) {
      push.group_channels = static_cast<uint32_t>(spec_.group_channels);
      push.channel_bound = static_cast<uint32_t>(channels_);
    }
    return check_dispatchable(profile_, pass);
  }

  const DeviceProfile& profile_;
  const NormSpec& spec_;
  const IndexSpace& space_;
  int64_t channels_;
  const BufferRange& scratch_;
  Plan& plan_;
  NormGeometries geometries_;
  WorkgroupLimits limits_;
  int64_t tiles_ = 1;
  bool premerged_ = false;
  BufferRange partials_;
};

}  // namespace

Status add_norm_passes(const DeviceProfile& profile, const NormSpec& spec, const IndexSpace& space,
                       int64_t channels, const BufferRange& scratch, Plan& plan) {
  return NormPasses(profile, spec, space, channels, scratch, plan).run();
}

}  // namespace vknorm
