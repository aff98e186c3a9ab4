// The parameters and shape rules of the fast Walsh-Hadamard transform.

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <string>

#include "base/errors.h"
#include "base/sizes.h"
#include "layer/layer_state.h"
#include "layer/views.h"
#include "plan/planner.h"

namespace vknorm {
namespace {

constexpr std::array kOrders = {1, 12, 20, 28, 40};

bool has_order(int64_t size, int order) {
  return size % order == 0 && is_power_of_two(size / order);
}

/// Padding with zeros would not be a rotation, so the message offers what would.
Status refuse_size(int64_t size, int order) {
  const auto* fitting = std::ranges::find_if(kOrders, [size](int other) { return has_order(size, other); });
  const std::string advice = fitting == kOrders.end() ? "no order (12, 20, 28 or 40) fits it, so use"
                                                      : "use order " + std::to_string(*fitting) + ", or";
  return invalid("size ", size, " is not ", order == 1 ? "" : "order " + std::to_string(order) + " times ",
                 "a power of two; ", advice, " a block size that is one, such as block ", size & -size);
}

class Transform final : public detail::LayerState {
 public:
  explicit Transform(const FwhtParams& params) : params_(params) {}

  const char* name() const override { return "fwht"; }
  bool is_norm() const override { return false; }

  Status check_params() const override {
    if (std::ranges::find(kOrders, params_.order) == kOrders.end()) {
      return invalid("the order must be 1, 12, 20, 28 or 40, but is ", params_.order);
    }
    if (params_.block < 0) return invalid("the block size must not be negative, but is ", params_.block);
    if (params_.block > 0 && !has_order(params_.block, params_.order))
      return refuse_size(params_.block, params_.order);
    if (params_.scale && !std::isfinite(*params_.scale))
      return invalid("the scale must be finite, but is ", *params_.scale);
    return {};
  }

  Result<Dims> statistics_shape(const Dims& /*input_shape*/) const override {
    return invalid("mean and rstd do not apply");
  }

  Status plan(const DeviceProfile& profile, const Operands& operands, const detail::Weights& weights,
              Problem& problem, Plan& plan) const override {
    for (const auto& [operand, tensor] : {std::pair{shader::kWeight, &operands.weight},
                                          {shader::kBias, &operands.bias},
                                          {shader::kResidual, &operands.residual},
                                          {shader::kSum, &operands.sum},
                                          {shader::kModScale, &operands.mod_scale},
                                          {shader::kModShift, &operands.mod_shift},
                                          {shader::kMean, &operands.mean},
                                          {shader::kRstd, &operands.rstd}}) {
      if (tensor->has_value()) return invalid(kOperandRoles[operand], " does not apply");
    }
    const int rank = problem.shape.rank();
    if (rank < 1) return invalid("the input must have rank 1 or more, but is a scalar");
    if (weights.weight != nullptr) {
      VKNORM_TRY(make_weight_view("signs", *weights.weight, rank - 1, rank, problem.shape,
                                  problem.views[shader::kWeight]));
    }
    const int64_t width = problem.shape[rank - 1];
    if (width == 0) return {};
    const int64_t size = params_.block > 0 ? params_.block : width;
    if (width % size != 0)
      return invalid("the block size, ", size, ", does not divide the last axis, ", width);
    if (!has_order(size, params_.order)) return refuse_size(size, params_.order);
    if (size > kMaxHadamardSize)
      return unsupported("too large: size ", size, ", and the limit is ", kMaxHadamardSize);
    if (element_count(problem.shape) == 0) return {};
    const float scale = params_.scale.value_or(static_cast<float>(1 / std::sqrt(static_cast<double>(size))));
    return plan_hadamard(profile, problem, {size, params_.order, scale, params_.inverse}, plan);
  }

 private:
  FwhtParams params_;
};

}  // namespace

FWHT::FWHT(const FwhtParams& params) : Layer(std::make_unique<Transform>(params)) {}

}  // namespace vknorm
