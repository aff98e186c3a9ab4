// Checks one call and plans it. The library's layers and the ncnn plugin both come through here.
#pragma once

#include <span>

#include "base/internal_api.h"
#include "layer/operation.h"
#include "plan/common/pass.h"

namespace vknorm {

/// What one call computes: a list of expressions over tensors. The call's Operation describes the reduction.
/// The public Operands are one way to write a program, and a run of ncnn's layers is another.
struct Program {
  struct Operand {
    const OperandUse* use;
    const Tensor* tensor;  ///< Null for the output of a call that has none.
  };

  /// Adds an operand, and returns the slot by which steps name it. Add the input first, and then the output.
  uint32_t add(const OperandUse& use, const Tensor* tensor) {
    operands[slots] = {&use, tensor};
    return slots++;
  }

  std::span<const Operand> used_operands() const { return {operands.data(), slots}; }

  PerSlot<Operand> operands;
  uint32_t slots = 0;
  Steps steps;
  bool computes_statistics = true;  ///< False if operands supply them, or if the call has no reduction.
  BufferRange scratch;
  const Borders* borders = nullptr;
};

/// The tensors of Layer::load_weights: the weight, or an FWHT's signs, and then the bias.
using LoadedWeights = std::array<std::optional<Tensor>, 2>;

/// Writes the program that the public operands stand for. It points to their tensors, and does not copy them.
Status write_program(const Operation& operation, const LoadedWeights& loaded, const Operands& operands,
                     Program& program);

Status check_parameters(const Operation& operation);

/// These implement the methods of Layer that have the same names.
Result<Dims> statistics_shape(const Operation& operation, const Dims& input);
Result<Dims> scales_shape(const Operation& operation, const Dims& input);

/// Runs every check, and fills in `problem` and `plan`. Both must be newly constructed, except that the
/// caller may have set Problem::general and Problem::spares_scratch.
Status plan_call(const Operation& operation, const DeviceProfile& profile, const Program& program,
                 Problem& problem, Plan& plan);

/// The scratch that the call needs, or the error that it would give.
VKNORM_INTERNAL_API Result<uint64_t> scratch_bytes(const Operation& operation, const DeviceProfile& profile,
                                                   const Program& program);

}  // namespace vknorm
