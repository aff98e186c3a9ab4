#include "plan/rows/layout.h"

#include <algorithm>

#include "plan/common/pass.h"
#include "plan/rows/blocks.h"
#include "shaders/reductions/reductions.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// Shorter unaligned rows are mostly edges, and go element by element.
constexpr int64_t kMinPeeledUnits = 4;

constexpr size_t kManySlots = 8;

/// For sizes that change with a model's input. Each layout needs pipelines of its own, so there are few: one
/// for channel lengths that are multiples of a unit, and one for the others.
QuadLayout layout_for_any_size(const RowProgram& program, const IndexSpace& space, bool pairs) {
  const int64_t length = space.positions.size;
  const QuadLayout widest = {kAlong, pairs};
  const int64_t unit = widest.unit_positions();
  const bool is_round = length % unit == 0 && length > 4 && space.channel_length % 4 == 0;
  if (program.batch_invariant) return space.channel_length % unit == 0 ? widest : QuadLayout{kSingle};
  if (space.channels_run_fastest) {
    if (space.positions[0].size % 4 != 0 && !space.is_linear(kInput)) return {kSingle};
    if (length % unit == 0 && moves_whole_units(space, widest)) return widest;
    if (length % 4 == 0 && moves_whole_units(space, {kAlong})) return {kAlong};
  } else if (is_round && moves_whole_units(space, widest)) {
    return widest;
  }
  // A pack, or a transposition: whichever tensor allows it moves whole quads.
  if (space.positions[0].size % 4 == 0 && !(space.is_linear(kInput) && space.is_linear(kOutput)))
    return {kAlong};
  // Pairs leave up to 14 single elements at the ends, and each takes an exponential of its own.
  const QuadLayout peeled =
      program.exponentiates() ? QuadLayout{.peel = 4} : QuadLayout{.paired = pairs, .peel = unit};
  const bool peels = length >= 4 * kMinPeeledUnits && space.channel_length >= 4;
  return peels && moves_whole_units(space, peeled) ? peeled : QuadLayout{kSingle};
}

}  // namespace

bool has_weights_by_position(const IndexSpace& space) {
  return space.any(ShapeRule::weights, [&](size_t slot) {
    return space.positions[0].strides[slot] != 0 && space.is_linear(slot);
  });
}

QuadLayout choose_layout(const DeviceProfile& profile, const RowProgram& program, const IndexSpace& space) {
  const Tuning& tuning = profile.tuning;
  const int64_t length = space.positions.size;
  // Pairs double a kernel's code, so slow compilers are spared them in the kernels that are largest already:
  // those with blocks, with many operands, or with groups that cut through packs.
  const bool is_large = program.holds_blocks() || space.slots >= kManySlots ||
                        (program.group_channels > 1 && space.size_varies() && !program.batch_invariant &&
                         lanes_can_be_rows(space));
  const bool must_stay_small = tuning.rolled_rounds != 0 && is_large;
  const bool is_pairable = tuning.paired_access != 0 && !can_deal_halves(program, length) &&
                           space.storage[kInput].type != DType::f32 && !must_stay_small;
  // Along a row, pairs would make each load of f32 weights use half of every sector that it reads.
  const bool may_pair = is_pairable && !has_weights_by_position(space);
  // With four rows in a quad, a rotation needs 6 bytes of shared memory for each position: 4 to exchange it
  // and 2 for the sums.
  const bool blocks_fit_across = 6 * program.hadamard_block <= profile.max_shared_bytes;
  if (!program.batch_invariant && lanes_can_be_rows(space) && blocks_fit_across)
    return {kAcross, is_pairable && moves_whole_units(space, {kAcross, true})};
  if (space.size_varies())
    return layout_for_any_size(program, space,
                               may_pair && (program.batch_invariant || !space.has(kOutput) ||
                                            space.storage[kOutput].type != DType::f32));

  const bool cuts_quads = length < 4 || blocks_cut_quads(program, length);
  if (program.batch_invariant) {
    // Peeling and packing would make the order of a sum depend on where the row lies.
    return cuts_quads ? QuadLayout{kSingle} : QuadLayout{kAlong, may_pair && length % 8 == 0};
  }
  const WorkgroupLimits limits = workgroup_limits(profile);
  const bool is_tiny = length != 4 && length <= std::min<int64_t>(kMaxStagedLength, tuning.max_loads);
  const bool has_room = limits.min_threads * (length | 1) * 16 <= limits.shared_bytes;
  const bool is_plain = !program.holds_blocks() && program.steps.count_before_reduction() == 0 &&
                        program.reduction != kResponse;
  if (is_tiny && has_room && is_plain && can_be_staged(space)) return {.lanes = kAcross, .staged = true};
  if (cuts_quads) return {kSingle};
  if (may_pair && length % 8 == 0 && moves_whole_units(space, {kAlong, true})) return {kAlong, true};
  if (moves_whole_units(space, {kAlong}) || program.holds_blocks()) return {kAlong};
  for (const QuadLayout& peeled : {QuadLayout{kAlong, true, 8}, QuadLayout{kAlong, false, 4}}) {
    const bool allowed = (may_pair || !peeled.paired) && length >= kMinPeeledUnits * peeled.peel;
    if (allowed && moves_whole_units(space, peeled)) return peeled;
  }
  return {length < 4 * kMinPeeledUnits ? kSingle : kAlong};
}

}  // namespace vknorm
