// Turns the public API's operands into a program. It checks that they go together, gives each a slot, and
// applies them in the fixed order that docs/operators.md lists.
#include <algorithm>
#include <string_view>

#include "base/errors.h"
#include "layer/call.h"
#include "layer/operands.h"
#include "layer/operators.h"

namespace vknorm {
namespace {

Status check_given_statistics(const Operation& operation, const Operands& operands) {
  if (!operands.mean_in && !operands.rstd_in) return {};
  if (operands.mean || operands.rstd) return invalid("statistics cannot be both given and asked for");
  const bool centres = operator_of(operation.op).has(Trait::centred) && !operation.keep_mean;
  if (!operands.rstd_in || (centres && !operands.mean_in))
    return invalid("mean_in and rstd_in must be given together");
  return {};
}

Status check_statistics_only(const Operation& operation, const Operands& operands) {
  if (!operands.statistics_only) return {};
  if (!operands.mean && !operands.rstd) return invalid("without an output, mean or rstd must be asked for");
  for (const OperandKind& kind : kOperands) {
    if ((kind.role == Role::after || kind.role == Role::added) && operands.*kind.device)
      return invalid(kind.name, " does not apply without an output");
  }
  if (operation.rotate > 1 || operation.activation != Activation::none)
    return invalid(operation.rotate > 1 ? "rotate" : "an activation", " does not apply without an output");
  return {};
}

Status check_rope(const Operation& operation, const Operands& operands) {
  if (operands.rope_cos.has_value() != operands.rope_sin.has_value())
    return invalid("rope_cos and rope_sin must be given together");
  if (!operands.rope_cos)
    return operation.rope_interleaved ? invalid("rope_interleaved needs rope_cos and rope_sin") : Status();
  if (operation.over_channels) return invalid("a rotary embedding cannot be combined with over_channels");
  if (last_size(operands.rope_cos->shape) == last_size(operands.rope_sin->shape)) return {};
  return invalid("rope_cos has shape ", to_string(operands.rope_cos->shape), ", but rope_sin has shape ",
                 to_string(operands.rope_sin->shape), "; their last axes must agree");
}

Status check_quantization(const Operation& operation, const Operands& operands) {
  if (operands.statistics_only || operands.output.type != DType::i8) {
    if (!operands.scale_out && operation.quant_block == 0) return {};
    return invalid(operands.scale_out ? "scale_out" : "quant_block", " needs an output of type i8");
  }
  if (!operator_of(operation.op).has(Trait::quantizes)) return invalid("an output of type i8 does not apply");
  if (!operands.scale_out) return invalid("an output of type i8 needs scale_out, to receive its scales");
  return {};
}

/// Refuses operands and parameters that make sense only together, or only apart.
Status check_combination(const Operation& operation, const Operands& operands) {
  for (const OperandKind& kind : kOperands) {
    if (operands.*kind.device && !operator_of(operation.op).has(kind.trait))
      return invalid("the operand ", kind.name, " does not apply");
  }
  if (operands.sum && !operands.residual && !operands.gate) return invalid("sum needs a residual or a gate");
  if (operation.mod_offset != 1 && !operands.mod_scale) return invalid("mod_offset needs mod_scale");
  VKNORM_TRY(check_given_statistics(operation, operands));
  VKNORM_TRY(check_statistics_only(operation, operands));
  VKNORM_TRY(check_rope(operation, operands));
  return check_quantization(operation, operands);
}

/// The slot of each of kOperands, or kNoSlot.
using Slots = std::array<uint32_t, kOperands.size()>;

consteval size_t operand_index(std::string_view name) {
  return static_cast<size_t>(std::ranges::find(kOperands, name, &OperandKind::name) - kOperands.begin());
}

/// A loaded weight, bias or signs takes the place of the operand of that name.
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
  VKNORM_TRY(check_parameters(operation));
  VKNORM_TRY(check_combination(operation, operands));
  Slots slots{};
  VKNORM_TRY(add_operands(operator_of(operation.op), loaded, operands, program, slots));
  add_steps(operation, slots, program.steps);
  program.computes_statistics = !operands.rstd_in;
  program.scratch = operands.scratch;
  return {};
}

}  // namespace vknorm
