// The table of operators. Their parameters are in operation.h, and their operands in operands.h.
#pragma once

#include <array>

#include "base/internal_api.h"
#include "layer/operation.h"
#include "shaders/reductions/reductions.h"

namespace vknorm {

struct Operator {
  const char* name;
  Trait traits;
  uint32_t reduction = 0;

  constexpr bool has(Trait trait) const { return (traits | trait) == traits; }
};

/// In the order of Op.
inline constexpr auto kOperators = std::to_array<Operator>({
    {"layernorm", Trait::norm | Trait::rows | Trait::centred, shader::kMoments},
    {"rmsnorm", Trait::norm | Trait::rows, shader::kSquares},
    {"groupnorm", Trait::norm | Trait::channels | Trait::centred | Trait::grouped, shader::kMoments},
    {"instancenorm", Trait::norm | Trait::channels | Trait::centred, shader::kMoments},
    {"fwht", Trait::transform},
});

constexpr const Operator& operator_of(Op op) {
  return kOperators[static_cast<size_t>(op)];
}

/// The same as Layer::name.
constexpr const char* to_string(Op op) {
  return operator_of(op).name;
}

/// Parameters that the operator does not have are ignored.
VKNORM_INTERNAL_API Layer make_layer(const Operation& operation);

}  // namespace vknorm
