#pragma once

#include <array>
#include <optional>

#include "layer/call.h"

namespace vknorm {

/// For the operands with ShapeRule::weights, in the table's order.
using LoadedWeights = std::array<std::optional<Tensor>, 2>;

/// Writes the program that the public operands stand for. It points to their tensors.
Status write_program(const Operation& operation, const LoadedWeights& loaded, const Operands& operands,
                     Program& program);

}  // namespace vknorm
