#include "layer/call.h"

#include <algorithm>

#include "base/errors.h"
#include "base/sizes.h"
#include "layer/rules.h"
#include "plan/planner.h"

namespace vknorm {
namespace {

/// The planner assumes these minimums. Vulkan guarantees far more, so only a hand-made profile can fail.
Status check_profile(const DeviceProfile& profile) {
  if (profile.max_invocations < 32 || profile.max_shared_bytes < 8192 || profile.max_binding_bytes < 1024 ||
      !is_power_of_two(profile.binding_alignment)) {
    return unsupported(
        "the device profile needs at least 32 invocations, 8 KiB of shared memory and 1 KiB a ",
        "binding, and a binding alignment that is a power of two");
  }
  return {};
}

Status add_views(const Operation& operation, const Program& program, Shapes& shapes, Problem& problem,
                 RowProgram& rows) {
  for (const auto& [use, tensor] : program.used_operands()) {
    if (tensor == nullptr) {
      problem.views[problem.slots++] = {.packed_axis = -1};
      continue;
    }
    if (use->shape == ShapeRule::scales) {
      VKNORM_LET(scales, scales_shape(operation, problem.shape));
      shapes.scales = scales;
    }
    if (use->shape == ShapeRule::pairs) {
      rows.rope_distance = operation.rope_interleaved ? 1 : rows.last_axis / 2;
      rows.rope_is_wide = last_size(tensor->shape) == rows.last_axis;
    }
    VKNORM_TRY(add_view(*use, *tensor, shapes, problem));
  }
  return {};
}

/// A quantization joins the last pass of the operation if the planner can do that. Otherwise the operation
/// writes f32 to scratch, and further passes quantize that.
Status plan_passes(const DeviceProfile& profile, const Operation& operation, const Problem& problem,
                   RowProgram& program, Plan& plan) {
  const auto plan_operation = operation.op == Op::fwht ? plan_transform : plan_norm;
  // The scales are the last operand. An empty tensor has none, so it takes this branch too.
  if (!problem.used_views().back().storage.has(ShapeRule::scales))
    return plan_operation(profile, operation, problem, program, plan);
  RowProgram fused = program;
  fused.quant_block = operation.quant_block > 0 ? operation.quant_block : program.last_axis;
  if (plan_operation(profile, operation, problem, fused, plan).ok()) return {};
  plan.truncate(plan.begin(), 0);
  VKNORM_TRY(plan_operation(profile, operation, without_quantization(problem), program, plan));
  return plan_quantization(profile, problem, fused.quant_block, operation.batch_invariant, plan);
}

}  // namespace

Status check_parameters(const Operation& operation) {
  if (operation.quant_block < 0)
    return invalid("quant_block must not be negative, but is ", operation.quant_block);
  return operation.op == Op::fwht ? check_transform(operation) : check_norm(operation);
}

Result<Dims> statistics_shape(const Operation& operation, const Dims& input) {
  VKNORM_TRY(check_parameters(operation));
  VKNORM_TRY(check_shape("input", input));
  if (!operator_of(operation.op).has(Trait::statistics)) return invalid("mean and rstd do not apply");
  Shapes shapes;
  RowProgram program;
  VKNORM_TRY(find_axes(operation, input, shapes, program));
  return shapes.statistics;
}

Result<Dims> scales_shape(const Operation& operation, const Dims& input) {
  VKNORM_TRY(check_shape("input", input));
  const int64_t block = operation.quant_block;
  if (block > 0 && last_size(input) % block != 0)
    return invalid("quant_block, ", block, ", does not divide the last axis, ", last_size(input));
  Dims shape = input;
  if (input.rank() > 0)
    shape[input.rank() - 1] = block > 0 ? last_size(input) / block : std::min<int64_t>(last_size(input), 1);
  return shape;
}

Status plan_call(const Operation& operation, const DeviceProfile& profile, const Program& program,
                 Problem& problem, Plan& plan) {
  problem.shape = program.operands[shader::kInput].tensor->shape;
  problem.scratch = program.scratch;
  problem.borders = program.borders;
  VKNORM_TRY(check_parameters(operation));
  VKNORM_TRY(check_profile(profile));
  VKNORM_TRY(check_shape("input", problem.shape));
  if (program.scratch.offset % 16 != 0) {
    return invalid("the offset of scratch, ", program.scratch.offset, ", is no multiple of 16");
  }
  if (program.steps.count() > Steps::kCapacity)
    return unsupported("it has ", program.steps.count(), " steps, and the limit is ", Steps::kCapacity);
  Shapes shapes;
  RowProgram rows = {
      .steps = program.steps,
      .reduction = program.computes_statistics ? operator_of(operation.op).reduction : shader::kGiven,
      .last_axis = last_size(problem.shape)};
  VKNORM_TRY(find_axes(operation, problem.shape, shapes, rows));
  VKNORM_TRY(add_views(operation, program, shapes, problem, rows));
  const auto fits_binding = [&](size_t slot) {
    const Storage& storage = problem.views[slot].storage;
    // Counted as f32, which the tensor may be between two passes.
    return storage.kind != nullptr &&
           std::cmp_less((storage.last - storage.first) * 4, binding_limit(profile));
  };
  if (fits_binding(shader::kInput) && fits_binding(shader::kOutput)) problem.leading_slot = shader::kOutput;
  rows.is_elementwise = !program.computes_statistics && !rows.holds_blocks() &&
                        std::ranges::none_of(program.used_operands(), [](const Program::Operand& operand) {
                          return operand.use->shape == ShapeRule::statistics;
                        });
  VKNORM_TRY(plan_passes(profile, operation, problem, rows, plan));
  return check_overlaps(problem, program, plan.scratch_bytes);
}

Result<uint64_t> scratch_bytes(const Operation& operation, const DeviceProfile& profile,
                               const Program& program) {
  Problem problem;
  Plan plan;
  VKNORM_TRY(plan_call(operation, profile, program, problem, plan));
  return plan.scratch_bytes;
}

}  // namespace vknorm
