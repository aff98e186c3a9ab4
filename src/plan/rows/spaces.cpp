// Turns a row program's axes into index spaces: one for a row norm, and for a channel norm one or two.

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/sizes.h"
#include "plan/planner.h"
#include "plan/rows/layout.h"
#include "plan/rows/passes.h"
#include "shaders/reductions/reductions.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// From this length on, a partial for each channel takes under 1% of the tensor.
constexpr int64_t kMinChannelRowLength = 2048;

/// A softmax of very short rows, and at least this many, is taken to be over the classes of an image.
constexpr int64_t kMinClassRows = 4096;

bool is_reduced(const RowProgram& program, int axis) {
  return ((program.reduced_axes >> axis) & 1U) != 0;
}

/// Adds every axis but the channel axis to the list that it belongs in.
void add_whole_axes(const Problem& problem, const RowProgram& program, AxisList& rows, AxisList& positions) {
  for (int axis = problem.shape.rank() - 1; axis >= 0; --axis) {
    if (axis != program.channel_axis) (is_reduced(program, axis) ? positions : rows).add(axis);
  }
}

/// Joins the axes that can be joined, and orders them so that both tensors are visited as they lie.
void follow_layouts(AxisList& axes, size_t fixed) {
  axes.sort_by(kInput, fixed);
  axes.simplify(fixed);
  axes.sort_by_both(fixed);
}

/// The first `fixed` axes of both lists stay as they are.
void arrange(const Problem& problem, const RowProgram& program, size_t fixed, AxisList& rows,
             AxisList& positions) {
  // Blocks need positions in their own order, and batch invariance in one that no layout changes.
  if (!program.holds_blocks() && !program.batch_invariant) follow_layouts(positions, fixed);
  positions.simplify(fixed);
  rows.sort_by(kInput, fixed);
  rows.simplify(fixed);
  if (!positions.has_common_fastest() && !rows.has_common_fastest())
    rows.sort_by(problem.leading_slot, fixed);
}

/// Any elements may form a row, so the fastest axes become the positions.
void arrange_elementwise(const Problem& problem, AxisList& rows, AxisList& positions) {
  AxisList all(problem);
  for (int axis = problem.shape.rank() - 1; axis >= 0; --axis) all.add(axis);
  follow_layouts(all, 0);
  all.cut_quads_from_input();
  all.sort_by_both();
  all.simplify();
  for (size_t index = 0; index < all.count(); ++index)
    (index < kMaxInnerAxes ? positions : rows).add(all[index]);
}

Status plan_row_norm(const DeviceProfile& profile, const Problem& problem, const RowProgram& program,
                     Plan& plan) {
  AxisList rows(problem);
  AxisList positions(problem);
  if (program.is_elementwise) {
    arrange_elementwise(problem, rows, positions);
  } else {
    add_whole_axes(problem, program, rows, positions);
    arrange(problem, program, 0, rows, positions);
  }
  const Storage& output = problem.views[kOutput].storage;
  if (std::cmp_greater(output.end_byte() - output.start_byte(), binding_limit(profile)))
    rows.end_with_outputs_slowest();
  IndexSpace space;
  VKNORM_TRY(make_index_space(problem, rows, positions, space));
  // A softmax's rows in attention grow with the sequence, so its kernel must not be fitted to one length. The
  // number of classes stays the same.
  const bool are_classes = space.positions.size <= kMaxStagedLength && space.rows.size >= kMinClassRows &&
                           !program.batch_invariant;
  if (program.exponentiates() && !are_classes) space.channel_length = space.positions.size;
  return add_norm_passes(profile, program, space, 0, problem.scratch, plan);
}

class ChannelNormPlanner {
 public:
  ChannelNormPlanner(const DeviceProfile& profile, const Problem& problem, const RowProgram& program,
                     Plan& plan)
      : profile_(profile),
        problem_(problem),
        program_(program),
        plan_(plan),
        channels_(problem.shape[program.channel_axis]),
        channel_length_(element_count(problem.shape) / (channels_ * problem.shape[0])) {}

  Status run() {
    const int64_t size = program_.group_channels;
    if (channel_length_ * size > kMaxGroupElements) {
      return unsupported("too large: ", channel_length_ * size, " elements in one group, and the limit is ",
                         kMaxGroupElements);
    }
    if (program_.reduction == kResponse) return add_channel_rows();
    const View& input = problem_.views[kInput];
    const bool packed = input.packed_axis == program_.channel_axis;
    const bool channels_are_adjacent = packed ? size % 4 != 0 : channel_stride(kInput) == 1;
    // With channels last, a group that fills whole sectors can be read by itself without waste.
    const int64_t bytes = element_bytes(input.storage.type);
    const bool is_cached =
        element_count(problem_.shape) * bytes <= int64_t{profile_.tuning.cached_kib} * 1024;
    const bool fills_sectors = !packed && (size == channels_ || (is_cached && size * bytes % 32 == 0));
    if (size > 1 && channels_are_adjacent && !fills_sectors && !program_.batch_invariant &&
        !program_.holds_blocks() && (program_.correction == 0 || channels_ % size == 0) &&
        channel_length_ >= kMinChannelRowLength) {
      return add_channel_rows();
    }
    const int64_t in_full_groups = channels_ / size * size;
    VKNORM_TRY(add_groups(0, in_full_groups, size));
    if (in_full_groups == channels_) return {};
    return add_groups(in_full_groups, channels_ - in_full_groups, channels_ - in_full_groups);
  }

 private:
  int64_t channel_stride(size_t slot) const {
    return problem_.views[slot].strides[static_cast<size_t>(program_.channel_axis)];
  }

  bool is_statistic(size_t slot) const { return problem_.views[slot].storage.has(ShapeRule::statistics); }

  bool is_packed(size_t slot) const { return problem_.views[slot].packed_axis == program_.channel_axis; }

  /// Makes each channel a row. That is for GRN, and for groups that are only part of each vector in memory:
  /// every channel is summed by itself, with whole vectors, and the sums are then merged by group.
  Status add_channel_rows() {
    AxisList rows(problem_);
    AxisList positions(problem_);
    rows.add(program_.channel_axis);
    add_whole_axes(problem_, program_, rows, positions);
    rows.simplify();
    add_absent_batch(0, rows);
    if (!program_.batch_invariant) follow_layouts(positions, 0);
    positions.simplify();
    IndexSpace space;
    VKNORM_TRY(make_index_space(problem_, rows, positions, space));
    for (size_t statistic = 0; statistic < problem_.slots; ++statistic) {
      if (!is_statistic(statistic)) continue;
      for (Axis& axis : space.rows.axes) axis.strides[statistic] = 0;
      space.rows.axes[0].strides[statistic] = channel_stride(statistic);
      space.rows.axes[1].strides[statistic] = problem_.views[statistic].strides[0];
    }
    space.channel_length = channel_length_;
    return add_norm_passes(profile_, program_, space, channels_, problem_.scratch, plan_);
  }

  /// A batch of one gets the axis that a larger one would have, so that it runs the same kernel.
  void add_absent_batch(size_t fixed, AxisList& rows) const {
    const Axis& groups = rows[rows.count() - 1];
    if (problem_.shape[0] > 1 || rows.count() >= kMaxOuterAxes) return;
    Axis batch = {1, {}};
    for (size_t slot = 0; slot < problem_.slots; ++slot) {
      if (!problem_.views[slot].storage.has(ShapeRule::weights))
        batch.strides[slot] = problem_.views[slot].strides[0];
    }
    if (rows.count() > fixed && groups.size == 1) {
      rows.drop_last();
    } else if (rows.count() > fixed && rows.continues(groups, batch)) {
      return;
    }
    // The axis has size 1, so any stride will do. An aligned one keeps wide accesses possible.
    for (int64_t& stride : batch.strides) stride = round_up(stride, 8);
    rows.add(batch);
  }

  /// Normalizes `count` channels from `first` on, in groups of `size`.
  Status add_groups(int64_t first, int64_t count, int64_t size) {
    const bool any_packed = std::ranges::any_of(
        problem_.used_views(), [&](const View& view) { return view.packed_axis == program_.channel_axis; });
    const bool cuts_packs =
        any_packed && (first % 4 != 0 || count % 4 != 0 || (size % 4 != 0 && 4 % size != 0));
    if (cuts_packs && program_.holds_blocks()) return unsupported("the groups cut through packs");
    AxisList within(problem_);
    AxisList between(problem_);
    if (cuts_packs) {
      Axis channel = {size, {}};
      Axis group = {count / size, {}};
      for (size_t slot = 0; slot < problem_.slots; ++slot) {
        channel.strides[slot] = is_packed(slot) ? 1 : channel_stride(slot);
        group.strides[slot] = channel.strides[slot] * size;
      }
      within.add(channel);
      between.add(group);
    } else {
      within.add(program_.channel_axis, 1, size);
      between.add(program_.channel_axis, size, count);
    }

    // Statistics advance once a group, not once a channel.
    AxisList rows(problem_);
    AxisList positions(problem_);
    for (size_t index = 0; index < between.count(); ++index) {
      Axis axis = between[index];
      for (size_t slot = 0; slot < problem_.slots; ++slot) {
        if (is_statistic(slot)) axis.strides[slot] /= size;
      }
      rows.add(axis);
    }
    const auto add_channels = [&] {
      for (size_t index = 0; index < within.count(); ++index) {
        Axis axis = within[index];
        for (size_t slot = 0; slot < problem_.slots; ++slot) {
          if (is_statistic(slot)) axis.strides[slot] = 0;
        }
        positions.add(axis);
      }
    };
    if (cuts_packs) add_channels();
    add_whole_axes(problem_, program_, rows, positions);
    if (!cuts_packs) add_channels();
    arrange(problem_, program_, cuts_packs ? 1 : 0, rows, positions);
    add_absent_batch(cuts_packs ? 1 : 0, rows);

    IndexSpace space;
    VKNORM_TRY(make_index_space(problem_, rows, positions, space));
    for (size_t slot = 0; slot < problem_.slots; ++slot) {
      const int64_t stride = channel_stride(slot);
      if (!is_packed(slot)) {
        space.origins[slot] += (is_statistic(slot) ? first / program_.group_channels : first) * stride;
      } else if (cuts_packs) {
        if (stride < 4) return unsupported("the packs of ", space.storage[slot].kind->name, " overlap");
        space.origins[slot] += first;
        space.pack_gaps[slot] = stride - 4;
      } else {
        space.origins[slot] += first / 4 * stride;
      }
    }
    space.is_part = count < channels_;
    space.first_channel = first;
    space.group_channels = size;
    // A sample that is one group of a few elements is planned as the short row that it is.
    if ((size < channels_ || channels_ * channel_length_ > kMaxStagedLength) && !program_.holds_blocks())
      space.channel_length = channel_length_;
    space.channels_run_fastest = size > 1 && (is_packed(kInput) || channel_stride(kInput) == 1);
    return add_norm_passes(profile_, program_, space, 0, problem_.scratch, plan_);
  }

  const DeviceProfile& profile_;
  const Problem& problem_;
  const RowProgram& program_;
  Plan& plan_;
  int64_t channels_;
  int64_t channel_length_;
};

}  // namespace

Status plan_rows(const DeviceProfile& profile, const Problem& problem, const RowProgram& program,
                 Plan& plan) {
  if (program.holds_blocks() &&
      (!is_reduced(program, problem.shape.rank() - 1) || program.reduction == kResponse))
    return unsupported("no team holds the blocks of the last axis");
  if (program.channel_axis < 0) return plan_row_norm(profile, problem, program, plan);
  return ChannelNormPlanner(profile, problem, program, plan).run();
}

}  // namespace vknorm
