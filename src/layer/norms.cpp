// The parameters and shape rules of the norms and of softmax.

#include <utility>

#include "base/errors.h"
#include "base/sizes.h"
#include "layer/rules.h"
#include "plan/planner.h"

namespace vknorm {
namespace {

Status check_row_parameters(const Operation& operation) {
  if (operation.over_channels && operation.axis != -1)
    return invalid("an axis cannot be combined with over_channels");
  if (operation.rotate != 0 && !is_power_of_two(operation.rotate)) {
    return invalid("the block size of rotate must be a power of two, but is ", operation.rotate);
  }
  if (operation.rotate != 0 && operation.over_channels)
    return unsupported("rotate cannot be combined with over_channels");
  return {};
}

Status find_row_axes(const Operation& operation, const Dims& input, Shapes& shapes, RowProgram& program) {
  const int rank = input.rank();
  if (operation.over_channels && rank < 2) {
    return invalid("over_channels needs an input of shape [N, C, ...], but the shape is ", to_string(input));
  }
  if (operation.axis < -rank || operation.axis >= rank) {
    return invalid("axis ", operation.axis, " is out of range for an input of rank ", rank);
  }
  if (operation.rotate != 0 && input[rank - 1] % operation.rotate != 0) {
    return invalid("the block size of rotate, ", operation.rotate, ", does not divide the last axis, ",
                   input[rank - 1]);
  }
  const int first = operation.over_channels ? 1 : (operation.axis + rank) % rank;
  const int end = operation.over_channels || operator_of(operation.op).has(Trait::softmax) ? first + 1 : rank;
  program.reduced_axes = (1U << end) - (1U << first);
  program.hadamard_block = operation.rotate > 1 ? operation.rotate : 0;
  shapes.allows_wide_pairs = !operation.rope_interleaved;
  shapes.first_weight_axis = first;
  shapes.end_weight_axis = end;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis >= first && axis < end) continue;
    shapes.statistics_axes[static_cast<size_t>(shapes.statistics.rank())] = axis;
    shapes.statistics.push_back(input[axis]);
  }
  return {};
}

Status find_channel_axes(const Operation& operation, const Dims& input, Shapes& shapes, RowProgram& program) {
  const int rank = input.rank();
  if (rank < 2) {
    return invalid("the input's shape must be ", operation.channels_last ? "[N, ..., C]" : "[N, C, ...]",
                   ", of rank 2 or more, but is ", to_string(input));
  }
  const bool grouped = operator_of(operation.op).has(Trait::grouped);
  const int channel_axis = operation.channels_last ? rank - 1 : 1;
  const int64_t channels = input[channel_axis];
  const int64_t groups = grouped ? operation.groups : channels;
  if (grouped && !operation.uneven_groups && channels % groups != 0) {
    return invalid(groups, " groups do not divide ", channels,
                   " channels; ask for uneven groups if that is meant");
  }
  program.reduced_axes = ((1U << rank) - 2) & ~(1U << channel_axis);
  program.channel_axis = channel_axis;
  program.group_channels = groups >= channels ? 1 : ceil_div(channels, groups);
  shapes.first_weight_axis = channel_axis;
  shapes.end_weight_axis = channel_axis + 1;
  shapes.statistics = {input[0], groups};
  shapes.statistics_axes[1] = channel_axis;
  return {};
}

}  // namespace

Status check_norm(const Operation& operation) {
  const Operator& op = operator_of(operation.op);
  if (op.has(Trait::axis)) VKNORM_TRY(check_row_parameters(operation));
  if (op.has(Trait::grouped) && operation.groups < 1)
    return invalid("the number of groups must be at least 1, but is ", operation.groups);
  if (const float eps = operation.eps.value_or(0); !std::isfinite(eps) || eps < 0)
    return invalid("eps must be finite and not negative, but is ", eps);
  for (const auto& [name, value] : {std::pair("the weight offset", operation.weight_offset),
                                    {"mod_offset", operation.mod_offset},
                                    {"the slope", operation.slope},
                                    {"the scale", operation.scale.value_or(1)}}) {
    if (!std::isfinite(value)) return invalid(name, " must be finite, but is ", value);
  }
  if (static_cast<size_t>(operation.eps_mode.value_or(EpsMode::inside)) >= kEpsModes.size())
    return invalid("there is no eps_mode number ", static_cast<int>(*operation.eps_mode));
  if (operation.correction != 0 && operation.correction != 1)
    return invalid("the correction must be 0 or 1, but is ", operation.correction);
  if (operation.eps_mode && !op.has(Trait::statistics)) return invalid("eps_mode does not apply");
  if (operation.correction != 0 && !op.has(Trait::averages)) return invalid("a correction does not apply");
  if (operation.keep_mean && !op.has(Trait::centred)) return invalid("keep_mean does not apply");
  if (operation.slope != Operation{}.slope && operation.activation != Activation::leaky_relu)
    return invalid("a slope applies only to the activation leaky_relu");
  if (static_cast<size_t>(operation.activation) >= kActivations.size()) {
    return invalid("there is no activation number ", static_cast<int>(operation.activation));
  }
  return {};
}

Status find_axes(const Operation& operation, const Dims& input, Shapes& shapes, RowProgram& program) {
  const Operator& op = operator_of(operation.op);
  if (op.has(Trait::axis)) return find_row_axes(operation, input, shapes, program);
  if (op.has(Trait::channels)) return find_channel_axes(operation, input, shapes, program);
  // An FWHT reduces nothing, and its signs span the last axis.
  shapes.first_weight_axis = input.rank() - 1;
  shapes.end_weight_axis = input.rank();
  return input.rank() < 1 ? invalid("the input must have rank 1 or more, but is a scalar") : Status();
}

Status plan_norm(const DeviceProfile& profile, const Operation& operation, const Problem& problem,
                 RowProgram& program, Plan& plan) {
  const Operator& op = operator_of(operation.op);
  program.eps = operation.eps.value_or(op.eps);
  program.eps_mode = static_cast<uint32_t>(operation.eps_mode.value_or(op.eps_mode));
  program.correction = program.reduction == shader::kGiven ? 0 : operation.correction;
  program.sums_squares = op.has(Trait::norm) && !op.has(Trait::averages);
  program.keeps_mean = operation.keep_mean;
  program.batch_invariant = operation.batch_invariant;
  if (program.hadamard_block != 0) program.scale_result(orthonormal_scale(program.hadamard_block));
  return element_count(problem.shape) == 0 ? Status() : plan_rows(profile, problem, program, plan);
}

}  // namespace vknorm
