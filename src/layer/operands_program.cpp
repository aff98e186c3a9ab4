// The fixed order in which the public API applies its operands.
#include "layer/operands_program.h"

#include <algorithm>
#include <string_view>

#include "base/errors.h"
#include "layer/combinations.h"
#include "layer/operands.h"
#include "layer/operators.h"

namespace vknorm {
namespace {

/// The slot of each of kOperands, or kNoSlot.
using Slots = std::array<uint32_t, kOperands.size()>;

consteval size_t operand_index(std::string_view name) {
  return static_cast<size_t>(std::ranges::find(kOperands, name, &OperandKind::name) - kOperands.begin());
}

Status add_operands(const Operator& op, const LoadedWeights& weights, const Operands& operands,
                    Program& program, Slots& slots) {
  program.add(kInputOperand, &operands.input);
  program.add(kOutputOperand, operands.statistics_only ? nullptr : &operands.output);
  const std::optional<Tensor>* loaded = weights.data();
  for (size_t index = 0; index < kOperands.size(); ++index) {
    const OperandKind& kind = kOperands[index];
    const std::optional<Tensor>* tensor = &(operands.*kind.device);
    if (kind.shape == ShapeRule::weights && op.has(kind.trait) && (loaded++)->has_value()) {
      if (*tensor) return invalid(kind.name, " is given at run time, but was also loaded");
      if (!operands.statistics_only) tensor = loaded - 1;
    }
    if (*tensor) slots[index] = program.add(kind, &**tensor);
  }
  return {};
}

void add_steps(const Operation& operation, const Slots& slots, Steps& steps) {
  using namespace shader;  // NOLINT(google-build-using-namespace)
  const auto apply_if_given = [&](uint32_t kind, size_t operand, float offset = 0) {
    if (slots[operand] != kNoSlot) steps.add({kind, steps.last_value(), slots[operand], offset});
  };
  const auto scale_by = [&](float factor) {
    if (factor != 1) steps.add({kMultiplyStep, steps.last_value(), kNoSlot, factor});
  };

  apply_if_given(kMultiplyStep, operand_index("gate"));
  if (operator_of(operation.op).has(Trait::softmax)) scale_by(operation.scale.value_or(1));
  apply_if_given(kAddStep, operand_index("residual"));
  const uint32_t reduced = steps.last_value();
  steps.reduce();
  apply_if_given(kMultiplyStep, operand_index("signs"));
  apply_if_given(kMultiplyStep, operand_index("weight"), operation.weight_offset);
  if (slots[operand_index("weight")] == kNoSlot) scale_by(1 + operation.weight_offset);
  apply_if_given(kAddStep, operand_index("bias"));
  if (operation.op == Op::grn) steps.add({.kind = kAddStep, .value = steps.last_value(), .other = reduced});
  apply_if_given(kMultiplyStep, operand_index("mod_scale"), operation.mod_offset);
  apply_if_given(kAddStep, operand_index("mod_shift"));
  if (const uint32_t kind = kActivations[static_cast<size_t>(operation.activation)].step; kind != kNoStep)
    steps.add({kind, steps.last_value(), kNoSlot, kind == kLeakyReluStep ? operation.slope : 0});
  apply_if_given(kAddStep, operand_index("add_after"));
}

}  // namespace

Status write_program(const Operation& operation, const LoadedWeights& loaded, const Operands& operands,
                     Program& program) {
  const Operator& op = operator_of(operation.op);
  VKNORM_TRY(check_parameters(operation));
  for (const OperandKind& kind : kOperands) {
    if (operands.*kind.device && !op.has(kind.trait))
      return invalid("the operand ", kind.name, " does not apply");
  }
  VKNORM_TRY(check_combination(operation, operands));
  Slots slots{};
  VKNORM_TRY(add_operands(op, loaded, operands, program, slots));
  add_steps(operation, slots, program.steps);
  program.computes_statistics = !operands.rstd_in;
  program.scratch = operands.scratch;
  return {};
}

}  // namespace vknorm
