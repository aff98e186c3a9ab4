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
  Trait trait;       ///< Operators with this trait take the operand.
  const char* help;  ///< For `vknorm --help`.

  // Its field in each public struct. `given` is null if it is written, and `result` if it is read.
  std::optional<Tensor> Operands::*device;
  const vknorm_tensor* vknorm_operands::*c;
  std::optional<HostTensor> HostCall::*given;
  std::optional<HostTensor> HostResults::*result;
};

#define VKNORM_READ(name) &Operands::name, &vknorm_operands::name, &HostCall::name, nullptr
#define VKNORM_WRITTEN(name) &Operands::name, &vknorm_operands::name, nullptr, &HostResults::name

/// operands_program.cpp has the order in which the operands are applied.
// clang-format off
inline constexpr auto kOperands = std::to_array<OperandKind>({
    {{"residual", Role::before, ShapeRule::broadcast}, Trait::reduces, "Added to the input first, broadcast",
     VKNORM_READ(residual)},
    {{"gate", Role::before, ShapeRule::broadcast}, Trait::norm, "Multiplies the input before that, broadcast",
     VKNORM_READ(gate)},
    {{"sum", Role::sum, ShapeRule::full}, Trait::norm, "Receives gate * input + residual", VKNORM_WRITTEN(sum)},
    {{"mean", Role::statistic, ShapeRule::statistics}, Trait::centred, "Receives the means, in float32",
     VKNORM_WRITTEN(mean)},
    {{"rstd", Role::statistic, ShapeRule::statistics, 1}, Trait::statistics,
     "Receives 1 / sqrt(variance + eps), in float32", VKNORM_WRITTEN(rstd)},
    {{"mean_in", Role::after, ShapeRule::statistics}, Trait::centred, "The means to use", VKNORM_READ(mean_in)},
    {{"rstd_in", Role::after, ShapeRule::statistics, 1}, Trait::statistics, "The rstd to use", VKNORM_READ(rstd_in)},
    {{"weight", Role::after, ShapeRule::weights}, Trait::norm, "Of the shape of the normalized axes, or [C]",
     VKNORM_READ(weight)},
    {{"bias", Role::after, ShapeRule::weights}, Trait::norm, "Likewise", VKNORM_READ(bias)},
    {{"mod_scale", Role::after, ShapeRule::broadcast}, Trait::norm,
     "Multiplies the result by the offset + this, broadcast", VKNORM_READ(mod_scale)},
    {{"mod_shift", Role::after, ShapeRule::broadcast}, Trait::norm, "Then adds this, broadcast", VKNORM_READ(mod_shift)},
    {{"add_after", Role::added, ShapeRule::broadcast}, Trait::norm, "Added after the activation, broadcast",
     VKNORM_READ(add_after)},
    {{"rope_cos", Role::after, ShapeRule::pairs, shader::kRopeCosByte}, Trait::rows,
     "The cosines of a rotary embedding: broadcast, with a last axis of D / 2, or D", VKNORM_READ(rope_cos)},
    {{"rope_sin", Role::after, ShapeRule::pairs, shader::kRopeSinByte}, Trait::rows, "Its sines", VKNORM_READ(rope_sin)},
    {{"signs", Role::after, ShapeRule::weights}, Trait::transform, "Multiplies the last axis first", VKNORM_READ(signs)},
    {{"scale_out", Role::statistic, ShapeRule::scales}, Trait::quantizes, "Receives the scales of an i8 output, in float32",
     VKNORM_WRITTEN(scale_out)},
});
// clang-format on
static_assert(shader::kFirstFreeSlot + kOperands.size() - 3 <= kMaxSlots,
              "no call has signs beside weights, or statistics both ways");

#undef VKNORM_READ
#undef VKNORM_WRITTEN

}  // namespace vknorm
