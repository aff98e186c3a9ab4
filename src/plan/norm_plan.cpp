// Turns a norm's axes into index spaces: one for a row norm, and for a channel norm one or two.

#include <algorithm>

#include "base/errors.h"
#include "plan/norm_passes.h"
#include "plan/planner.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// From this length on, a channel's own statistics take under 1% of it.
constexpr int64_t kMinChannelRowLength = 2048;

/// Smaller groups are better held whole, even through narrow accesses.
constexpr int64_t kMinChannelRowGroup = 8192;

bool is_reduced(const NormSpec& spec, int axis) {
  return ((spec.reduced_axes >> axis) & 1U) != 0;
}

/// Adds every axis but the channel axis to the list that it belongs in.
void add_whole_axes(const Problem& problem, const NormSpec& spec, AxisList& rows, AxisList& positions) {
  for (int axis = problem.shape.rank() - 1; axis >= 0; --axis) {
    if (axis != spec.channel_axis) (is_reduced(spec, axis) ? positions : rows).add(problem, axis);
  }
}

/// Lets accesses follow the input's layout. The first `fixed` axes of both lists stay as they are.
void arrange(const NormSpec& spec, size_t fixed, AxisList& rows, AxisList& positions) {
  // A rotation needs positions in their own order, and batch invariance in one that no layout changes.
  if (spec.rotate == 0 && !spec.params.batch_invariant) positions.sort_by_input(fixed);
  positions.simplify(fixed);
  rows.sort_by_input(fixed);
  rows.simplify(fixed);
}

Status plan_row_norm(const DeviceProfile& profile, const Problem& problem, const NormSpec& spec, Plan& plan) {
  AxisList rows;
  AxisList positions;
  add_whole_axes(problem, spec, rows, positions);
  arrange(spec, 0, rows, positions);
  IndexSpace space;
  VKNORM_TRY(make_index_space(problem, rows, positions, space));
  return add_norm_passes(profile, spec, space, 0, problem.scratch, plan);
}

class ChannelNormPlanner {
 public:
  ChannelNormPlanner(const DeviceProfile& profile, const Problem& problem, const NormSpec& spec, Plan& plan)
      : profile_(profile),
        problem_(problem),
        spec_(spec),
        plan_(plan),
        channels_(problem.shape[spec.channel_axis]) {}

  Status run() {
    const int64_t size = spec_.group_channels;
    const int64_t channel_length = element_count(problem_.shape) / (channels_ * problem_.shape[0]);
    if (channel_length * size > kMaxGroupElements) {
      return unsupported("too large: ", channel_length * size, " elements in one group, and the limit is ",
                         kMaxGroupElements);
    }
    const View& input = problem_.views[kInput];
    const bool packed = input.packed_axis == spec_.channel_axis;
    const bool channels_are_adjacent = packed ? size % 4 != 0 : channel_stride(kInput) == 1;
    if (size > 1 && channels_are_adjacent && !spec_.params.batch_invariant &&
        channel_length >= kMinChannelRowLength && channel_length * size > kMinChannelRowGroup) {
      return add_channel_rows();
    }
    const int64_t in_full_groups = channels_ / size * size;
    VKNORM_TRY(add_groups(0, in_full_groups, size));
    if (in_full_groups == channels_) return {};
    return add_groups(in_full_groups, channels_ - in_full_groups, channels_ - in_full_groups);
  }

 private:
  int64_t channel_stride(size_t operand) const {
    return problem_.views[operand].strides[static_cast<size_t>(spec_.channel_axis)];
  }

  bool is_packed(size_t operand) const { return problem_.views[operand].packed_axis == spec_.channel_axis; }

  /// Where a group is only part of each vector in memory, every channel is summed by itself, with whole
  /// vectors, and the sums are merged by group.
  Status add_channel_rows() {
    AxisList rows;
    AxisList positions;
    rows.add(problem_, spec_.channel_axis);
    add_whole_axes(problem_, spec_, rows, positions);
    rows.simplify();
    positions.sort_by_input();
    positions.simplify();
    IndexSpace space;
    VKNORM_TRY(make_index_space(problem_, rows, positions, space));
    for (const size_t statistic : {kMean, kRstd}) {
      for (Axis& axis : space.rows.axes) axis.strides[statistic] = 0;
      space.rows.axes[0].strides[statistic] = channel_stride(statistic);
      space.rows.axes[1].strides[statistic] = problem_.views[statistic].strides[0];
    }
    return add_norm_passes(profile_, spec_, space, channels_, problem_.scratch, plan_);
  }

  /// Weights keep the batch axis of a dense tensor apart from its groups. A batch of one gets that axis
  /// too, so that it runs the same kernel.
  void add_absent_batch(AxisList& rows) const {
    const Axis& groups = rows[rows.count() - 1];
    if (groups.size == 1 || rows.count() >= kMaxOuterAxes || groups.strides[kInput] < 4) return;
    Axis batch = {1, {}};
    for (const uint32_t operand : {kInput, kOutput, kResidual, kSum, kMean, kRstd})
      batch.strides[operand] = groups.strides[operand] * groups.size;
    if (groups.strides[kWeight] != 0 || groups.strides[kBias] != 0) rows.add(batch);
  }

  /// Normalizes `count` channels from `first` on, in groups of `size`.
  Status add_groups(int64_t first, int64_t count, int64_t size) {
    const bool any_packed = std::ranges::any_of(
        problem_.views, [&](const View& view) { return view.packed_axis == spec_.channel_axis; });
    const bool cuts_packs =
        any_packed && (first % 4 != 0 || count % 4 != 0 || (size % 4 != 0 && 4 % size != 0));
    AxisList within;
    AxisList between;
    if (cuts_packs) {
      Axis channel = {size, {}};
      Axis group = {count / size, {}};
      for (size_t operand = 0; operand < kOperandCount; ++operand) {
        channel.strides[operand] = is_packed(operand) ? 1 : channel_stride(operand);
        group.strides[operand] = channel.strides[operand] * size;
      }
      within.add(channel);
      between.add(group);
    } else {
      within.add(problem_, spec_.channel_axis, 1, size);
      between.add(problem_, spec_.channel_axis, size, count);
    }

    // Statistics advance once a group, not once a channel.
    AxisList rows;
    AxisList positions;
    for (size_t index = 0; index < between.count(); ++index) {
      Axis axis = between[index];
      for (const size_t statistic : {kMean, kRstd}) axis.strides[statistic] /= size;
      rows.add(axis);
    }
    const auto add_channels = [&] {
      for (size_t index = 0; index < within.count(); ++index) {
        Axis axis = within[index];
        axis.strides[kMean] = axis.strides[kRstd] = 0;
        positions.add(axis);
      }
    };
    if (cuts_packs) add_channels();
    add_whole_axes(problem_, spec_, rows, positions);
    if (!cuts_packs) add_channels();
    arrange(spec_, cuts_packs ? 1 : 0, rows, positions);
    if (problem_.shape[0] == 1) add_absent_batch(rows);

    IndexSpace space;
    VKNORM_TRY(make_index_space(problem_, rows, positions, space));
    for (size_t operand = 0; operand < kOperandCount; ++operand) {
      const int64_t stride = channel_stride(operand);
      if (!is_packed(operand)) {
        space.origins[operand] += (is_statistic(operand) ? first / spec_.group_channels : first) * stride;
      } else if (cuts_packs) {
        if (stride < 4) return unsupported("the packs of ", kOperandRoles[operand], " overlap");
        space.origins[operand] += first;
        space.pack_gaps[operand] = stride - 4;
      } else {
        space.origins[operand] += first / 4 * stride;
      }
    }
    space.is_part = count < channels_;
    space.first_channel = first;
    space.group_channels = size;
    return add_norm_passes(profile_, spec_, space, 0, problem_.scratch, plan_);
  }

  const DeviceProfile& profile_;
  const Problem& problem_;
  const NormSpec& spec_;
  Plan& plan_;
  int64_t channels_;
};

}  // namespace

Status plan_norm(const DeviceProfile& profile, const Problem& problem, const NormSpec& spec, Plan& plan) {
  if (spec.channel_axis < 0) return plan_row_norm(profile, problem, spec, plan);
  return ChannelNormPlanner(profile, problem, spec, plan).run();
}

}  // namespace vknorm
