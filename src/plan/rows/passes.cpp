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

/// A GRN saves a dispatch if no thread then has to add up more channels' norms than this.
constexpr int64_t kMaxPooledByEach = 16;

/// A split group saves the dispatch that merges its partials if no thread then has to merge more than this.
constexpr int64_t kMaxMergedByEach = 4;

/// Splitting a group costs a dispatch and a wait. In that time, one workgroup of an H200 gets through this
/// much.
constexpr int64_t kSplitCostKib = 72;

/// The tiles that wait for each other in a single read, and that one workgroup may have to loop over. Even
/// groups stay within this. Uneven ones would make a whole sample wait together.
constexpr int64_t kMaxPeers = 1024;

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
        chooser_(profile, program, space),
        writer_(profile, program, space, channels, chooser_, plan) {}

  Status run() {
    if (program_.correction >= space_.positions.size * writer_.group_rows())
      return invalid("a correction needs more than one element in each row or group");
    Status status = attempt([&] { return add_fastest_passes(); });
    // The usual failure is a row that spans more than a binding, and smaller tiles cure that. Batch
    // invariance rules them out, since the order of a sum would then depend on the layout.
    if (status.ok() || channels_ > 0 || program_.holds_blocks() || program_.batch_invariant) return status;
    const int64_t positions = bindable_positions(profile_, space_);
    if (positions >= space_.positions.size) return status;
    writer_.tiling.premerged = false;
    const NormGeometry tiles = chooser_.split_within_bindings(positions);
    return program_.reduction == kGiven ? writer_.add_tile_pass(kPremergedPass, tiles) : add_two_reads(tiles);
  }

 private:
  /// Leaves the plan as it was if `add_passes` fails.
  template <typename AddPasses>
  Status attempt(const AddPasses& add_passes) {
    const Pass* const earlier_end = plan_.end();
    const uint64_t earlier_scratch = plan_.scratch_bytes;
    Status status = add_passes();
    if (!status.ok()) plan_.truncate(earlier_end, earlier_scratch);
    return status;
  }

  /// In order of preference: a team for each row, a single read of tiles, and two reads of tiles.
  Status add_fastest_passes() {
    if (program_.reduction == kResponse) return add_grn_passes();
    const bool is_given = program_.reduction == kGiven;
    // Elementwise work on a single row is always streamed, so that one kernel serves every length.
    const bool is_one_stream = program_.is_elementwise && space_.rows.size == 1;
    if (const auto whole = channels_ == 0 && !is_one_stream ? chooser_.take_whole_rows() : std::nullopt) {
      // Without sums, nothing is gained by keeping a long row in one team.
      if (is_given && chooser_.split_for_streaming(*whole).tiles > 1) return add_streaming_pass(*whole);
      if (leaves_device_idle(*whole) && try_single_read()) return {};
      Status status = attempt([&] { return writer_.add_tile_pass(kWholePass, *whole); });
      // A row that a team loops over may span more than a binding, where the tiles below do not.
      if (status.ok() || whole->laps == 0 || program_.batch_invariant) return status;
    }
    if (try_single_read()) return {};
    VKNORM_LET(tiles, split_rows(profile_.tuning.tile_loads));
    if (is_given) return add_streaming_pass(tiles);
    const int64_t group_partials = tiles.tiles * writer_.group_rows();
    const bool tiles_can_merge = tiles.partials_each(writer_.group_rows()) <= kMaxMergedByEach &&
                                 (!tiles.interleaved || group_partials == 1);
    if (tiles_can_merge) return add_two_reads(tiles);
    // About two partials for each thread. The team is a power of four, so that many sizes share a pipeline.
    const int64_t team = int64_t{1} << round_up(std::max(ceil_log2(group_partials / 2), 1), 2);
    return add_three_passes(tiles, kMergePass, team, group_count());
  }

  Status add_grn_passes() {
    const bool is_small = space_.input_kib() < profile_.tuning.cached_kib && !program_.batch_invariant;
    const std::optional<NormGeometry> pooling = is_small ? chooser_.pool_in_workgroups() : std::nullopt;
    if (pooling && channels_ <= kMaxPooledByEach * pooling->local_size()) {
      const bool workgroups_keep_to_a_sample =
          space_.rows.size == channels_ ||
          channels_ % (pooling->teams * pooling->layout.rows_per_quad()) == 0;
      if (workgroups_keep_to_a_sample) return add_two_reads(*pooling);
    }
    const std::optional<NormGeometry> whole = chooser_.take_whole_rows();
    // Large tiles of a small tensor would leave most of the device idle.
    VKNORM_LET(tiles,
               whole ? *whole
                     : split_rows(profile_.tuning.tile_loads / (is_small && !space_.spares_scratch ? 4 : 1)));
    return add_three_passes(tiles, kPoolPass, profile_.max_invocations, space_.rows.size / channels_);
  }

  Result<NormGeometry> split_rows(int64_t loads) const {
    const std::optional<NormGeometry> tiles = chooser_.split_rows(profile_.tuning.tile_threads, loads);
    if (tiles) return chooser_.add_laps(*tiles);
    return refuse_blocks();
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

  /// The first pass writes each tile's partial. In the second, each tile merges the partials and is
  /// normalized.
  Status add_two_reads(const NormGeometry& tiles) {
    VKNORM_TRY(reserve_partials(tiles));
    VKNORM_TRY(writer_.add_tile_pass(kPartialPass, tiles));
    return writer_.add_tile_pass(kApplyPass, tiles);
  }

  /// The same with a pass in between, which merges or pools the partials with a team for each of its items.
  Status add_three_passes(const NormGeometry& tiles, uint32_t middle_pass, int64_t team, int64_t items) {
    writer_.tiling.premerged = true;
    VKNORM_TRY(reserve_partials(tiles));
    VKNORM_TRY(writer_.add_tile_pass(kPartialPass, tiles));
    VKNORM_TRY(writer_.add_partials_pass(middle_pass, chooser_.work_on_partials(team), items));
    return add_streaming_pass(tiles);
  }

  /// Normalizes with statistics that are already known. A general kernel keeps its tiles, so that it serves
  /// this pass too, and so does a call that stores only statistics.
  Status add_streaming_pass(const NormGeometry& tiles) {
    const bool keeps_tiles = space_.general || !space_.has(kOutput);
    return writer_.add_tile_pass(kPremergedPass, keeps_tiles ? tiles : chooser_.split_for_streaming(tiles));
  }

  /// Whether the groups are so few and so large that splitting them over the idle compute units pays.
  bool leaves_device_idle(const NormGeometry& whole) const {
    const int64_t units = profile_.tuning.single_read_tiles;
    const int64_t rows = whole.layout.rows_per_quad();
    const int64_t bytes = space_.positions.size * rows * element_bytes(space_.storage[kInput].type);
    const int64_t idle_units = std::max<int64_t>(units - space_.rows.size / rows, 0);
    return space_.size_varies() && !space_.spares_scratch &&
           bytes / 1024 * idle_units > kSplitCostKib * std::min<int64_t>(units, 1 << 20);
  }

  int64_t group_count() const {
    const int64_t rows = space_.rows.size;
    return channels_ == 0 ? rows : rows / channels_ * ceil_div(channels_, program_.group_channels);
  }

  bool try_single_read() {
    // Whether it fits the bindings depends on the number of rows, which batch invariance must not let decide.
    if (profile_.tuning.single_read_tiles == 0 || program_.batch_invariant) return false;
    if (program_.reduction == kGiven || !space_.has(kOutput)) return false;
    const std::optional<NormGeometry> tiles = chooser_.split_for_single_read(writer_.group_rows());
    // It fails if a group exceeds a binding. Two reads can cut a group anywhere.
    return tiles && writer_.peer_count(*tiles) <= kMaxPeers &&
           attempt([&] { return add_single_read(*tiles); }).ok();
  }

  Status add_single_read(const NormGeometry& tiles) {
    const Pass* const earlier_end = plan_.end();
    // Scratch has the partials, and then a note for each item (single_read.glsl). All of it is cleared.
    VKNORM_TRY(reserve_partials(tiles, 2 * kPartialBytes));
    const int64_t entries =
        (space_.rows.size + space_.rows.size / tiles.layout.rows_per_quad()) * tiles.tiles;
    VKNORM_TRY(writer_.add_partials_pass(kClearPass, chooser_.work_on_partials(1), entries));
    VKNORM_TRY(writer_.add_tile_pass(kSingleReadPass, tiles));
    if (!space_.general || !(plan_.end() - 1)->has_general_form) return {};
    // A general kernel cannot hold a tile. Reading the same tiles twice gives the same sums, and so the same
    // bits.
    plan_.truncate(earlier_end, plan_.scratch_bytes);
    return add_two_reads(tiles);
  }

  Status reserve_partials(const NormGeometry& tiles, int64_t bytes_each = kPartialBytes) {
    writer_.tiling.tiles = tiles.tiles;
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
  GeometryChooser chooser_;
  PassWriter writer_;
};

}  // namespace

Status add_norm_passes(const DeviceProfile& profile, const RowProgram& program, const IndexSpace& space,
                       int64_t channels, const BufferRange& scratch, Plan& plan) {
  return NormPasses(profile, program, space, channels, scratch, plan).run();
}

}  // namespace vknorm
