#include "layer/call.h"

#include <algorithm>

#include "base/errors.h"
#include "base/sizes.h"
#include "layer/combinations.h"
#include "layer/overlap.h"
#include "layer/rules.h"
#include "layer/steps.h"
#include "plan/planner.h"

namespace vknorm {
namespace {

const Rules& rules_of(const Operation& operation) {
  const Operator& op = operator_of(operation.op);
  return op.has(Trait::axis) ? kRowRules : (op.has(Trait::channels) ? kChannelRules : kTransformRules);
}

/// Vulkan guarantees far more; below these the planner's rules do not hold.
Status check_profile(const DeviceProfile& profile) {
  if (profile.max_invocations < 32 || profile.max_shared_bytes < 8192 || profile.max_binding_bytes < 1024 ||
      !is_power_of_two(profile.binding_alignment)) {
    return unsupported(
        "the device profile needs at least 32 invocations, 8 KiB of shared memory and 1 KiB a ",
        "binding, and a binding alignment that is a power of two");
  }
  return {};
}

/// The slot of each of kOperands, and then kNoSlot for kNoOperand.
using Slots = std::array<uint32_t, kOperands.size() + 1>;

Status add_operands(const Operator& op, const LoadedWeights& weights, const Operands& operands,
                    const Shapes& shapes, Problem& problem, PerSlot<const Tensor*>& tensors, Slots& slots) {
  tensors = {&operands.input, &operands.output};
  VKNORM_TRY(add_view(kInputOperand, operands.input, shapes, problem));
  if (operands.statistics_only) {
    problem.views[problem.slots++] = {.packed_axis = -1};
  } else {
    VKNORM_TRY(add_view(kOutputOperand, operands.output, shapes, problem));
  }
  const std::optional<Tensor>* loaded = weights.data();
  for (size_t index = 0; index < kOperands.size(); ++index) {
    const OperandKind& kind = kOperands[index];
    const std::optional<Tensor>* tensor = &(operands.*kind.device);
    if (kind.shape == ShapeRule::weights && op.has(kind.trait) && (loaded++)->has_value()) {
      if (*tensor) return invalid(kind.name, " is given at run time, but was also loaded");
      if (!operands.statistics_only) tensor = loaded - 1;
    }
    if (!*tensor) continue;
    slots[index] = static_cast<uint32_t>(problem.slots);
    tensors[problem.slots] = &**tensor;
    VKNORM_TRY(add_view(kind, **tensor, shapes, problem));
  }
  return {};
}

void add_steps(const Operation& operation, const Operands& operands, const Slots& slots,
               RowProgram& program) {
  program.reduction = operator_of(operation.op).reduction;
  for (const StepKind& step : kStepsBefore) program.add(step.make(operation, slots[step.operand]));
  program.steps_before = program.step_count;
  for (const StepKind& step : kStepsAfter) program.add(step.make(operation, slots[step.operand]));
  program.last_axis = last_size(operands.input.shape);
  if (!operands.rope_cos) return;
  program.rope_distance = operation.rope_interleaved ? 1 : program.last_axis / 2;
  program.rope_is_wide = last_size(operands.rope_cos->shape) == program.last_axis;
}

/// In the passes of the rest if they can, and otherwise after them.
Status plan_quantized(const DeviceProfile& profile, const Operation& operation, const Problem& problem,
                      RowProgram& program, Plan& plan) {
  const Rules& rules = rules_of(operation);
  RowProgram fused = program;
  fused.quant_block = operation.quant_block > 0 ? operation.quant_block : program.last_axis;
  if (rules.plan(profile, operation, problem, fused, plan).ok()) return {};
  plan.truncate(plan.begin(), 0);
  VKNORM_TRY(rules.plan(profile, operation, without_quantization(problem), program, plan));
  return plan_quantization(profile, problem, fused.quant_block, operation.batch_invariant, plan);
}

}  // namespace

Status check_parameters(const Operation& operation) {
  if (operation.quant_block < 0)
    return invalid("quant_block must not be negative, but is ", operation.quant_block);
  return rules_of(operation).check(operation);
}

Result<Dims> statistics_shape(const Operation& operation, const Dims& input) {
  VKNORM_TRY(check_parameters(operation));
  VKNORM_TRY(check_shape("input", input));
  if (!operator_of(operation.op).has(Trait::statistics)) return invalid("mean and rstd do not apply");
  Shapes shapes;
  RowProgram program;
  VKNORM_TRY(rules_of(operation).interpret(operation, input, shapes, program));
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

Status plan_call(const Operation& operation, const LoadedWeights& loaded, const DeviceProfile& profile,
                 const Operands& operands, Problem& problem, Plan& plan) {
  const Operator& op = operator_of(operation.op);
  VKNORM_TRY(check_parameters(operation));
  VKNORM_TRY(check_profile(profile));
  VKNORM_TRY(check_shape("input", operands.input.shape));
  if (operands.scratch.offset % 16 != 0) {
    return invalid("the offset of scratch, ", operands.scratch.offset, ", is no multiple of 16");
  }
  for (const OperandKind& kind : kOperands) {
    if (operands.*kind.device && !op.has(kind.trait))
      return invalid("the operand ", kind.name, " does not apply");
  }
  VKNORM_TRY(check_combination(operation, operands));
  problem.shape = operands.input.shape;
  problem.scratch = operands.scratch;
  Shapes shapes;
  RowProgram program;
  VKNORM_TRY(rules_of(operation).interpret(operation, problem.shape, shapes, program));
  if (operands.scale_out) {
    VKNORM_LET(scales, scales_shape(operation, problem.shape));
    shapes.scales = scales;
  }
  PerSlot<const Tensor*> tensors;
  Slots slots{};
  VKNORM_TRY(add_operands(op, loaded, operands, shapes, problem, tensors, slots));
  add_steps(operation, operands, slots, program);
  const bool quantizes = operands.scale_out && element_count(problem.shape) > 0;
  VKNORM_TRY(
      (quantizes ? plan_quantized : rules_of(operation).plan)(profile, operation, problem, program, plan));
  return check_overlaps(problem, tensors, plan.scratch_bytes);
}

}  // namespace vknorm
