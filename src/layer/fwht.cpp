// The parameters and shape rules of the fast Walsh-Hadamard transform.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "base/errors.h"
#include "base/sizes.h"
#include "layer/rules.h"
#include "plan/planner.h"

namespace vknorm {
namespace {

constexpr std::array kOrders = {1, 12, 20, 28, 40};

bool has_order(int64_t size, int order) {
  return size % order == 0 && is_power_of_two(size / order);
}

/// Padding the row with zeros would not give an orthogonal transform, so the message suggests an order or a
/// block size that does.
Status refuse_size(int64_t size, int order) {
  const auto fitting = std::ranges::find_if(kOrders, [size](int other) { return has_order(size, other); });
  const std::string advice = fitting == kOrders.end() ? "no order (12, 20, 28 or 40) fits it, so use"
                                                      : "use order " + std::to_string(*fitting) + ", or";
  return invalid("size ", size, " is not ", order == 1 ? "" : "order " + std::to_string(order) + " times ",
                 "a power of two; ", advice, " a block size that is one, such as block ", size & -size);
}

}  // namespace

Status check_transform(const Operation& operation) {
  if (std::ranges::find(kOrders, operation.order) == kOrders.end()) {
    return invalid("the order must be 1, 12, 20, 28 or 40, but is ", operation.order);
  }
  if (operation.block < 0) return invalid("the block size must not be negative, but is ", operation.block);
  if (operation.block > 0 && !has_order(operation.block, operation.order))
    return refuse_size(operation.block, operation.order);
  if (operation.scale && !std::isfinite(*operation.scale))
    return invalid("the scale must be finite, but is ", *operation.scale);
  return {};
}

Status plan_transform(const DeviceProfile& profile, const Operation& operation, const Problem& problem,
                      RowProgram& program, Plan& plan) {
  const int64_t width = problem.shape[problem.shape.rank() - 1];
  if (width == 0) return {};
  const int64_t size = operation.block > 0 ? operation.block : width;
  if (width % size != 0) return invalid("the block size, ", size, ", does not divide the last axis, ", width);
  if (!has_order(size, operation.order)) return refuse_size(size, operation.order);
  if (size > kMaxHadamardSize)
    return unsupported("too large: size ", size, ", and the limit is ", kMaxHadamardSize);
  if (element_count(problem.shape) == 0) return {};
  const float scale = operation.scale.value_or(orthonormal_scale(size));
  if (program.quant_block != 0) {
    // Only the norm shader can quantize. Its FWHT is for powers of two, and applies signs before it. In other
    // cases this refusal makes the caller quantize in a pass of its own.
    if (operation.order != 1 || (operation.inverse && program.steps.count() > 0))
      return unsupported("no row program");
    program.reduced_axes = 1U << (problem.shape.rank() - 1);
    program.hadamard_block = size > 1 ? size : 0;
    program.scale_result(scale);
    return plan_rows(profile, problem, program, plan);
  }
  return plan_hadamard(profile, problem, {size, operation.order, scale, operation.inverse}, plan);
}

}  // namespace vknorm
