// The table of the steps that a call may have, in their order.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "layer/operands.h"
#include "layer/operators.h"

namespace vknorm {

/// Into kOperands.
consteval size_t operand_index(std::string_view name) {
  return static_cast<size_t>(std::ranges::find(kOperands, name, &OperandKind::name) - kOperands.begin());
}

constexpr size_t kNoOperand = kOperands.size();

struct StepKind {
  size_t operand;
  /// `slot` is the operand's, or kNoSlot. A step with neither that nor a constant of its own does not run.
  Step (*make)(const Operation& operation, uint32_t slot);
};

template <uint32_t kKind>
constexpr Step if_present(const Operation& /*operation*/, uint32_t slot) {
  return {slot == shader::kNoSlot ? shader::kNoStep : kKind, slot, 0};
}

constexpr Step times(float factor) {
  return {factor == 1 ? shader::kNoStep : shader::kMultiplyStep, shader::kNoSlot, factor};
}

// clang-format off
inline constexpr auto kStepsBefore = std::to_array<StepKind>({
    {operand_index("gate"), if_present<shader::kMultiplyStep>},
    {kNoOperand, [](const Operation& operation, uint32_t) {
       return times(operator_of(operation.op).has(Trait::softmax) ? operation.scale.value_or(1) : 1);
     }},
    {operand_index("residual"), if_present<shader::kAddStep>},
});

/// The rotary embedding, the rotation and the quantization follow, which the row program describes itself.
inline constexpr auto kStepsAfter = std::to_array<StepKind>({
    {operand_index("signs"), if_present<shader::kMultiplyStep>},
    {operand_index("weight"), [](const Operation& operation, uint32_t slot) {
       if (slot == shader::kNoSlot) return times(1 + operation.weight_offset);
       return Step{shader::kMultiplyStep, slot, operation.weight_offset};
     }},
    {operand_index("bias"), if_present<shader::kAddStep>},
    {kNoOperand, [](const Operation& operation, uint32_t slot) {
       return Step{operation.op == Op::grn ? shader::kAddReducedStep : shader::kNoStep, slot, 0};
     }},
    {operand_index("mod_scale"), [](const Operation& operation, uint32_t slot) {
       return Step{slot == shader::kNoSlot ? shader::kNoStep : shader::kMultiplyStep, slot, operation.mod_offset};
     }},
    {operand_index("mod_shift"), if_present<shader::kAddStep>},
    {kNoOperand, [](const Operation& operation, uint32_t slot) {
       const uint32_t kind = kActivations[static_cast<size_t>(operation.activation)].step;
       return Step{kind, slot, kind == shader::kLeakyReluStep ? operation.slope : 0};
     }},
    {operand_index("add_after"), if_present<shader::kAddStep>},
});
// clang-format on

}  // namespace vknorm
