#include "plan/rows/passes.h"

#include <algorithm>

#include "base/errors.h"
#include "base/sizes.h"
#include "plan/common/dispatches.h"
#include "plan/rows/pass_writer.h"
#include "shaders/reductions/reductions.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// The channels whose norms a thread may add up, to save GRN a dispatch.
constexpr int64_t kMaxPooledByEach = 16;

/// The partials that a thread may merge, to save the dispatch that would.
constexpr int64_t kMaxMergedByEach = 4;

/// Splitting a group costs a dispatch and a wait. In that time, one workgroup of an H200 gets through this
/// much.
constexpr int64_t kSplitCostKib = 72;

class NormPasses {
 public:
  NormPasses(const DeviceProfile& profile, const RowProgram& program, const IndexSpace& space,
             int64_t channels, const BufferRange& scratch, Plan& plan)
      : profile_(profile),
        program_(program),
        space_(space),
        channels_(channels),
        scratch_(scratch),
        plan_(plan),
        geometries_(profile, program, space),
        writer_(profile, program, space, channels, geometries_, plan) {}

  Status run() {
    if (program_.correction >= space_.positions.size * writer_.group_rows())
      return invalid("a correction needs more than one element in each row or group");
    const Pass* const earlier_end = plan_.end();
    const uint64_t earlier_scratch = plan_.scratch_bytes;
    Status status = add_best_passes();
    // Otherwise a tile's positions, and so the order of a sum, would depend on the layout.
    if (status.ok() || channels_ > 0 || program_.holds_blocks() || program_.batch_invariant) return status;
    const int64_t positions = bindable_positions(profile_, space_);
    if (positions >= space_.positions.size) return status;
    plan_.truncate(earlier_end, earlier_scratch);
    writer_.tiling.premerged = false;
    const NormGeometry tiles = geometries_.scattered(positions);
    if (program_.reduction == kGiven) return writer_.add_tile_pass(kPremergedPass, tiles);
    return add_two_reads(tiles);
  }

 private:
  Status add_best_passes() {
    if (const std::optional<NormGeometry> tiles = tiles_that_pool()) return add_two_reads(*tiles);
    const bool is_given = program_.reduction == kGiven;
    // One streaming kernel serves a single row of any length.
    const bool is_one_stream = program_.is_elementwise && space_.rows.size == 1;
    const bool may_be_whole = (channels_ == 0 && !is_one_stream) || program_.reduction == kResponse;
    std::optional<NormGeometry> split = may_be_whole ? geometries_.whole() : std::nullopt;
    // A long row that needs no sums is better streamed.
    if (split && channels_ == 0 && !(is_given && geometries_.streaming(*split).tiles > 1)) {
      if (leaves_device_idle(*split) && try_single_read()) return {};
      const Pass* const earlier_end = plan_.end();
      Status status = writer_.add_tile_pass(kWholePass, *split);
      // A looped row may span more than a binding where its tiles do not.
      if (status.ok() || split->laps == 0 || program_.batch_invariant) return status;
      plan_.truncate(earlier_end, plan_.scratch_bytes);
      split.reset();
    }
    if (try_single_read()) return {};
    if (!split) {
      // Large tiles would leave most of the device idle.
      const bool wants_many = program_.reduction == kResponse && is_cached() && !program_.batch_invariant;
      split =
          geometries_.split(profile_.tuning.tile_threads, profile_.tuning.tile_loads / (wants_many ? 4 : 1));
      if (!split) return refuse_blocks();
      split = geometries_.in_laps(*split);
    }
    if (is_given) return add_streaming_pass(*split);
    if (program_.reduction == kResponse) return add_response_passes(*split);
    const int64_t group_partials = split->tiles * writer_.group_rows();
    writer_.tiling.premerged = split->partials_each(writer_.group_rows()) > kMaxMergedByEach ||
                               (split->interleaved && group_partials > 1);
    VKNORM_TRY(reserve_partials(*split));
    VKNORM_TRY(writer_.add_tile_pass(kPartialPass, *split));
    if (writer_.tiling.premerged) {
      // A power of four, so that sizes share pipelines.
      const int64_t team = int64_t{1} << round_up(std::max(ceil_log2(group_partials / 2), 1), 2);
      VKNORM_TRY(writer_.add_partials_pass(kMergePass, geometries_.over_partials(team), group_count()));
    }
    return writer_.tiling.premerged ? add_streaming_pass(*split) : writer_.add_tile_pass(kApplyPass, *split);
  }

  Status refuse_blocks() const {
    if (program_.hadamard_block < 2 * program_.rope_distance || program_.hadamard_block == 0) {
      return unsupported("a rotary embedding of ", program_.last_axis, " elements in rows of ",
                         space_.positions.size,
                         " exceeds one workgroup of this device; normalize over the last axis alone");
    }
    return unsupported(
        "a rotation in blocks of ", program_.hadamard_block,
        " exceeds one workgroup of this device; use a smaller block, or an FWHT layer after the norm");
  }

  /// One that has its groups' statistics at hand. Where only those are stored, it reads no tile.
  Status add_streaming_pass(const NormGeometry& split) {
    const bool as_it_is = space_.general || !space_.has(kOutput);
    return writer_.add_tile_pass(kPremergedPass, as_it_is ? split : geometries_.streaming(split));
  }

  /// Those of a GRN that is small enough to save the dispatch that pools its channels.
  std::optional<NormGeometry> tiles_that_pool() const {
    if (program_.reduction != kResponse || !is_cached() || program_.batch_invariant) return std::nullopt;
    const std::optional<NormGeometry> tiles = geometries_.pooling();
    if (!tiles || channels_ > kMaxPooledByEach * tiles->local_size()) return std::nullopt;
    const bool workgroups_keep_to_a_sample =
        space_.rows.size == channels_ || channels_ % (tiles->teams * tiles->layout.rows_per_quad()) == 0;
    return workgroups_keep_to_a_sample ? tiles : std::nullopt;
  }

  /// Each tile of the second pass merges the partials for itself.
  Status add_two_reads(const NormGeometry& tiles) {
    VKNORM_TRY(reserve_partials(tiles));
    VKNORM_TRY(writer_.add_tile_pass(kPartialPass, tiles));
    return writer_.add_tile_pass(kApplyPass, tiles);
  }

  Status add_response_passes(const NormGeometry& tiles) {
    writer_.tiling.premerged = true;
    VKNORM_TRY(reserve_partials(tiles));
    VKNORM_TRY(writer_.add_tile_pass(kPartialPass, tiles));
    const NormGeometry workgroup = geometries_.over_partials(profile_.max_invocations);
    VKNORM_TRY(writer_.add_partials_pass(kPoolPass, workgroup, space_.rows.size / channels_));
    return add_streaming_pass(tiles);
  }

  /// Whether so few groups are so large that idle processors would save more time than waiting for them
  /// costs.
  bool leaves_device_idle(const NormGeometry& whole) const {
    const int64_t processors = profile_.tuning.single_read_tiles;
    const int64_t rows = whole.layout.rows_per_quad();
    const int64_t bytes = space_.positions.size * rows * element_bytes(space_.storage[kInput].type);
    const int64_t idle = std::max<int64_t>(processors - space_.rows.size / rows, 0);
    return space_.size_varies() && !space_.spares_scratch &&
           bytes / 1024 * idle > kSplitCostKib * std::min<int64_t>(processors, 1 << 20);
  }

  bool is_cached() const { return space_.input_kib() < profile_.tuning.cached_kib; }

  int64_t group_count() const {
    const int64_t rows = space_.rows.size;
    return channels_ == 0 ? rows : rows / channels_ * ceil_div(channels_, program_.group_channels);
  }

  bool try_single_read() {
    // In batch-invariant mode the number of rows must not decide, through the bindings, which plan runs.
    if (profile_.tuning.single_read_tiles == 0 || program_.batch_invariant) return false;
    if (program_.reduction == kGiven || program_.reduction == kResponse || !space_.has(kOutput)) return false;
    const std::optional<NormGeometry> split = geometries_.resident(writer_.group_rows());
    if (!split) return false;
    const uint64_t earlier_scratch = plan_.scratch_bytes;
    const Pass* const earlier_end = plan_.end();
    if (add_single_read(*split).ok()) return true;
    // Typically a group exceeds a binding, which the two-read plan can cut anywhere.
    plan_.truncate(earlier_end, earlier_scratch);
    return false;
  }

  Status add_single_read(const NormGeometry& split) {
    const Pass* const earlier_end = plan_.end();
    // Each partial, and a note for each tile (single_read.glsl).
    VKNORM_TRY(reserve_partials(split, 2 * kPartialBytes));
    const int64_t entries =
        (space_.rows.size + space_.rows.size / split.layout.rows_per_quad()) * split.tiles;
    VKNORM_TRY(writer_.add_partials_pass(kClearPass, geometries_.over_partials(1), entries));
    VKNORM_TRY(writer_.add_tile_pass(kSingleReadPass, split));
    if (!space_.general || !(plan_.end() - 1)->has_general_form) return {};
    // Two reads of the same tiles give the same sums.
    plan_.truncate(earlier_end, plan_.scratch_bytes);
    return add_two_reads(split);
  }

  Status reserve_partials(const NormGeometry& split, int64_t bytes_each = kPartialBytes) {
    writer_.tiling.tiles = split.tiles;
    const int64_t entries = space_.rows.size * (writer_.tiling.tiles + (writer_.tiling.premerged ? 1 : 0));
    if (entries * bytes_each >= int64_t{1} << 31)
      return unsupported("too large: the statistics of ", entries, " tiles");
    const auto bytes = static_cast<uint64_t>(entries * bytes_each);
    // The parts of a problem run one after another, so they can use the same scratch.
    plan_.scratch_bytes = std::max(plan_.scratch_bytes, bytes);
    writer_.tiling.partials = {scratch_.handle, scratch_.offset, bytes};
    return {};
  }

  const DeviceProfile& profile_;
  const RowProgram& program_;
  const IndexSpace& space_;
  int64_t channels_;
  const BufferRange& scratch_;
  Plan& plan_;
  NormGeometries geometries_;
  PassWriter writer_;
};

}  // namespace

Status add_norm_passes(const DeviceProfile& profile, const RowProgram& program, const IndexSpace& space,
                       int64_t channels, const BufferRange& scratch, Plan& plan) {
  return NormPasses(profile, program, space, channels, scratch, plan).run();
}

}  // namespace vknorm
