// The table of the tensors that a call may have besides its input and output.
#pragma once

#include <array>
#include <optional>

#include "layer/operation.h"
#include "program/program.h"
#include "vknorm/host.h"
#include "vknorm/vknorm.h"

namespace vknorm {

struct OperandKind : OperandUse {
  Trait trait;
  const char* help;

  // Its places in the public structs.
  std::optional<Tensor> Operands::*device;
  const vknorm_tensor* vknorm_operands::*c;
  std::optional<HostTensor> HostCall::*given;
  std::optional<HostTensor> HostResults::*result;

  uint32_t step = shader::kNoStep;
  /// What the step adds to the operand, or with `present` false, the step's whole argument if it still runs.
  std::optional<float> (*constant)(const Operation& operation, bool present) = nullptr;
};

#define VKNORM_READ(name) &Operands::name, &vknorm_operands::name, &HostCall::name, nullptr
#define VKNORM_WRITTEN(name) &Operands::name, &vknorm_operands::name, nullptr, &HostResults::name

/// Steps run in this order, and then the activation.
// clang-format off
inline constexpr auto kOperands = std::to_array<OperandKind>({
    {{"residual", Role::before, ShapeRule::full}, Trait::norm, "Added to the input before the norm",
     VKNORM_READ(residual), shader::kAddStep},
    {{"sum", Role::sum, ShapeRule::full}, Trait::norm, "Receives input + residual", VKNORM_WRITTEN(sum)},
    {{"mean", Role::statistic, ShapeRule::statistics}, Trait::centred, "Receives the means, in float32",
     VKNORM_WRITTEN(mean)},
    {{"rstd", Role::statistic, ShapeRule::statistics, 1}, Trait::norm, "Receives 1 / sqrt(variance + eps), in float32",
     VKNORM_WRITTEN(rstd)},
    {{"weight", Role::after, ShapeRule::weights}, Trait::norm, "Of the shape of the normalized axes, or [C]",
     VKNORM_READ(weight), shader::kMultiplyStep,
     [](const Operation& operation, bool present) -> std::optional<float> {
       if (operation.weight_offset == 0) return std::nullopt;
       return operation.weight_offset + (present ? 0.0F : 1.0F);
     }},
    {{"bias", Role::after, ShapeRule::weights}, Trait::norm, "Likewise", VKNORM_READ(bias), shader::kAddStep},
    {{"mod_scale", Role::after, ShapeRule::broadcast}, Trait::norm, "Multiplies the result by 1 + this, broadcast",
     VKNORM_READ(mod_scale), shader::kMultiplyStep,
     [](const Operation&, bool present) { return present ? std::optional(1.0F) : std::nullopt; }},
    {{"mod_shift", Role::after, ShapeRule::broadcast}, Trait::norm, "Then adds this, broadcast",
     VKNORM_READ(mod_shift), shader::kAddStep},
    {{"signs", Role::after, ShapeRule::weights}, Trait::transform, "Multiplies the last axis first", VKNORM_READ(signs)},
});
// clang-format on
static_assert(shader::kFirstFreeSlot + kOperands.size() <= kMaxSlots);

#undef VKNORM_READ
#undef VKNORM_WRITTEN

}  // namespace vknorm
