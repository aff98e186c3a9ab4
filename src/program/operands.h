// The table of the tensors that a call may have besides its input and output.
#pragma once

#include <array>
#include <optional>

#include "program/operation.h"
#include "vknorm/host.h"
#include "vknorm/vknorm.h"

namespace vknorm {

enum class Role {
  input,
  before,  ///< The argument of a step before the reduction,
  after,   ///< or of one after it.
  output,
  sum,       ///< Receives what is reduced.
  statistic  ///< Receives a result of the reduction, in f32.
};

constexpr bool is_written(Role role) {
  return role >= Role::output;
}

enum class ShapeRule {
  full,        ///< The input's shape.
  weights,     ///< That of the normalized axes, or those flattened, or [C]. A layer can hold it loaded.
  broadcast,   ///< Any that NumPy would broadcast to the input's.
  statistics,  ///< Layer::statistics_shape.
};

struct OperandKind {
  const char* name;
  Trait trait;
  Role role;
  ShapeRule shape;
  const char* help;

  // Its places in the public structs.
  std::optional<Tensor> Operands::*device;
  const vknorm_tensor* vknorm_operands::*c;
  std::optional<HostTensor> HostCall::*given;
  std::optional<HostTensor> HostResults::*result;

  uint32_t step = shader::kNoStep;
  /// What the step adds to the operand, or with `present` false, the step's whole argument if it still runs.
  std::optional<float> (*constant)(const Operation& operation, bool present) = nullptr;
  uint32_t statistic = 0;  ///< Which of the reduction's.
};

inline constexpr OperandKind kInputOperand = {.name = "input", .role = Role::input};
inline constexpr OperandKind kOutputOperand = {.name = "output", .role = Role::output};

#define VKNORM_READ(name) &Operands::name, &vknorm_operands::name, &HostCall::name, nullptr
#define VKNORM_WRITTEN(name) &Operands::name, &vknorm_operands::name, nullptr, &HostResults::name

/// Steps run in this order, and then the activation.
// clang-format off
inline constexpr auto kOperands = std::to_array<OperandKind>({
    {"residual", Trait::norm, Role::before, ShapeRule::full, "Added to the input before the norm",
     VKNORM_READ(residual), shader::kAddStep},
    {"sum", Trait::norm, Role::sum, ShapeRule::full, "Receives input + residual", VKNORM_WRITTEN(sum)},
    {"mean", Trait::centred, Role::statistic, ShapeRule::statistics, "Receives the means, in float32",
     VKNORM_WRITTEN(mean)},
    {"rstd", Trait::norm, Role::statistic, ShapeRule::statistics, "Receives 1 / sqrt(variance + eps), in float32",
     VKNORM_WRITTEN(rstd), shader::kNoStep, nullptr, 1},
    {"weight", Trait::norm, Role::after, ShapeRule::weights, "Of the shape of the normalized axes, or [C]",
     VKNORM_READ(weight), shader::kMultiplyStep,
     [](const Operation& operation, bool present) -> std::optional<float> {
       if (operation.weight_offset == 0) return std::nullopt;
       return operation.weight_offset + (present ? 0.0F : 1.0F);
     }},
    {"bias", Trait::norm, Role::after, ShapeRule::weights, "Likewise", VKNORM_READ(bias), shader::kAddStep},
    {"mod_scale", Trait::norm, Role::after, ShapeRule::broadcast, "Multiplies the result by 1 + this, broadcast",
     VKNORM_READ(mod_scale), shader::kMultiplyStep,
     [](const Operation&, bool present) { return present ? std::optional(1.0F) : std::nullopt; }},
    {"mod_shift", Trait::norm, Role::after, ShapeRule::broadcast, "Then adds this, broadcast",
     VKNORM_READ(mod_shift), shader::kAddStep},
    {"signs", Trait::transform, Role::after, ShapeRule::weights, "Multiplies the last axis first", VKNORM_READ(signs)},
});
// clang-format on

#undef VKNORM_READ
#undef VKNORM_WRITTEN

}  // namespace vknorm
