// The parameters and shape rules of LayerNorm, RMSNorm, GroupNorm and InstanceNorm.

#include <cmath>
#include <memory>

#include "base/errors.h"
#include "base/sizes.h"
#include "layer/layer_state.h"
#include "layer/views.h"
#include "plan/planner.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// What a norm's parameters mean for one input shape.
struct NormShape {
  NormSpec spec;
  int first_weight_axis = 0;
  int end_weight_axis = 0;
  Dims statistics;
  AxisMap statistics_axes = axes_from(0);
};

Status check_common_params(const NormParams& params) {
  if (!std::isfinite(params.eps) || params.eps < 0)
    return invalid("eps must be finite and not negative, but is ", params.eps);
  if (!std::isfinite(params.weight_offset))
    return invalid("the weight offset must be finite, but is ", params.weight_offset);
  if (params.activation < Activation::none || params.activation > Activation::relu) {
    return invalid("there is no activation number ", static_cast<int>(params.activation));
  }
  return {};
}

Status make_statistic_view(size_t operand, const Tensor& tensor, const NormShape& shape, Problem& problem) {
  const char* role = kOperandRoles[operand];
  if (tensor.shape != shape.statistics) {
    return invalid("the shape of ", role, " is ", to_string(tensor.shape), ", but must be ",
                   to_string(shape.statistics));
  }
  if (tensor.type != DType::f32) return invalid("the type of ", role, " must be f32");
  if (tensor.packed_axis >= 0) return unsupported(role, " cannot be packed");
  for (int axis = 0; axis < std::min(tensor.shape.rank(), tensor.strides.rank()); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] == 0)
      return invalid("the strides of ", role, " make its elements overlap");
  }
  return make_view(role, tensor, shape.statistics_axes, problem.views[operand]);
}

Status add_fused_views(const Operands& operands, const NormShape& shape, Problem& problem) {
  if (operands.sum && !operands.residual) return invalid("sum needs a residual to add");
  if (operands.mean && !shape.spec.centered) return invalid("mean does not apply, since none is subtracted");
  if (operands.residual) VKNORM_TRY(make_full_view(kResidual, *operands.residual, problem));
  if (operands.sum) VKNORM_TRY(make_full_view(kSum, *operands.sum, problem));
  if (operands.mod_scale) VKNORM_TRY(make_broadcast_view(kModScale, *operands.mod_scale, problem));
  if (operands.mod_shift) VKNORM_TRY(make_broadcast_view(kModShift, *operands.mod_shift, problem));
  if (operands.mean) VKNORM_TRY(make_statistic_view(kMean, *operands.mean, shape, problem));
  if (operands.rstd) VKNORM_TRY(make_statistic_view(kRstd, *operands.rstd, shape, problem));
  return {};
}

class Norm : public detail::LayerState {
 public:
  bool is_norm() const override { return true; }

  Result<Dims> statistics_shape(const Dims& input_shape) const override {
    NormShape shape;
    VKNORM_TRY(interpret(input_shape, shape));
    return shape.statistics;
  }

  Status plan(const DeviceProfile& profile, const Operands& operands, const detail::Weights& weights,
              Problem& problem, Plan& plan) const override {
    if (operands.signs) return invalid("signs do not apply");
    NormShape shape;
    VKNORM_TRY(interpret(problem.shape, shape));
    for (const auto& [operand, tensor] :
         {std::pair{kWeight, weights.weight}, std::pair{kBias, weights.bias}}) {
      if (tensor == nullptr) continue;
      VKNORM_TRY(make_weight_view(kOperandRoles[operand], *tensor, shape.first_weight_axis,
                                  shape.end_weight_axis, problem.shape, problem.views[operand]));
    }
    VKNORM_TRY(add_fused_views(operands, shape, problem));
    return element_count(problem.shape) == 0 ? Status() : plan_norm(profile, problem, shape.spec, plan);
  }

 private:
  virtual Status interpret(const Dims& input, NormShape& shape) const = 0;
};

class RowNorm final : public Norm {
 public:
  RowNorm(const RowNormParams& params, bool centered) : params_(params), centered_(centered) {}

  const char* name() const override { return centered_ ? "layernorm" : "rmsnorm"; }

  Status check_params() const override {
    if (params_.over_channels && params_.axis != -1)
      return invalid("an axis cannot be combined with over_channels");
    if (params_.rotate != 0 && !is_power_of_two(params_.rotate)) {
      return invalid("the block size of rotate must be a power of two, but is ", params_.rotate);
    }
    if (params_.rotate != 0 && params_.over_channels)
      return unsupported("rotate cannot be combined with over_channels");
    return check_common_params(params_);
  }

 private:
  Status interpret(const Dims& input, NormShape& shape) const override {
    const int rank = input.rank();
    if (params_.over_channels && rank < 2) {
      return invalid("over_channels needs an input of shape [N, C, ...], but the shape is ",
                     to_string(input));
    }
    if (params_.axis < -rank || params_.axis >= rank) {
      return invalid("axis ", params_.axis, " is out of range for an input of rank ", rank);
    }
    if (params_.rotate != 0 && input[rank - 1] % params_.rotate != 0) {
      return invalid("the block size of rotate, ", params_.rotate, ", does not divide the last axis, ",
                     input[rank - 1]);
    }
    const int first = params_.over_channels ? 1 : (params_.axis + rank) % rank;
    const int end = params_.over_channels ? 2 : rank;
    shape.spec.params = params_;
    shape.spec.centered = centered_;
    shape.spec.reduced_axes = (1U << end) - (1U << first);
    shape.spec.rotate = params_.rotate > 1 ? params_.rotate : 0;
    shape.first_weight_axis = first;
    shape.end_weight_axis = end;
    for (int axis = 0; axis < rank; ++axis) {
      if (axis >= first && axis < end) continue;
      shape.statistics_axes[static_cast<size_t>(shape.statistics.rank())] = axis;
      shape.statistics.push_back(input[axis]);
    }
    return {};
  }

  RowNormParams params_;
  bool centered_;
};

class ChannelNorm final : public Norm {
 public:
  ChannelNorm(const GroupNormParams& params, bool per_channel) : params_(params), per_channel_(per_channel) {}

  const char* name() const override { return per_channel_ ? "instancenorm" : "groupnorm"; }

  Status check_params() const override {
    if (!per_channel_ && params_.groups < 1)
      return invalid("the number of groups must be at least 1, but is ", params_.groups);
    return check_common_params(params_);
  }

 private:
  Status interpret(const Dims& input, NormShape& shape) const override {
    const int rank = input.rank();
    if (rank < 2) {
      return invalid("the input's shape must be ", params_.channels_last ? "[N, ..., C]" : "[N, C, ...]",
                     ", of rank 2 or more, but is ", to_string(input));
    }
    const int channel_axis = params_.channels_last ? rank - 1 : 1;
    const int64_t channels = input[channel_axis];
    const int64_t groups = per_channel_ ? channels : params_.groups;
    if (!per_channel_ && !params_.uneven_groups && channels % groups != 0) {
      return invalid(groups, " groups do not divide ", channels,
                     " channels; ask for uneven groups if that is meant");
    }
    shape.spec.params = params_;
    shape.spec.reduced_axes = ((1U << rank) - 2) & ~(1U << channel_axis);
    shape.spec.channel_axis = channel_axis;
    shape.spec.group_channels = groups >= channels ? 1 : ceil_div(channels, groups);
    shape.first_weight_axis = channel_axis;
    shape.end_weight_axis = channel_axis + 1;
    shape.statistics = {input[0], groups};
    shape.statistics_axes[1] = channel_axis;
    return {};
  }

  GroupNormParams params_;
  bool per_channel_;
};

}  // namespace

LayerNorm::LayerNorm(const RowNormParams& params) : Layer(std::make_unique<RowNorm>(params, true)) {}

RMSNorm::RMSNorm(const RowNormParams& params) : Layer(std::make_unique<RowNorm>(params, false)) {}

GroupNorm::GroupNorm(const GroupNormParams& params) : Layer(std::make_unique<ChannelNorm>(params, false)) {}

InstanceNorm::InstanceNorm(const InstanceNormParams& params)
    : Layer(std::make_unique<ChannelNorm>(GroupNormParams{params}, true)) {}

}  // namespace vknorm
