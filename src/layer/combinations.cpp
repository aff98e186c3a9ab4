#include "layer/combinations.h"

#include "base/errors.h"
#include "layer/operands.h"
#include "layer/operators.h"

namespace vknorm {
namespace {

Status check_given(const Operation& operation, const Operands& operands) {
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

}  // namespace

Status check_combination(const Operation& operation, const Operands& operands) {
  if (operands.sum && !operands.residual && !operands.gate) return invalid("sum needs a residual or a gate");
  if (operation.mod_offset != 1 && !operands.mod_scale) return invalid("mod_offset needs mod_scale");
  VKNORM_TRY(check_given(operation, operands));
  VKNORM_TRY(check_statistics_only(operation, operands));
  VKNORM_TRY(check_rope(operation, operands));
  return check_quantization(operation, operands);
}

}  // namespace vknorm
