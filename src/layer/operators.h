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
  uint32_t reduction;            ///< From shaders/reductions/reductions.h.
  float eps = NormParams{}.eps;  ///< This and eps_mode are the operator's defaults.
  EpsMode eps_mode = EpsMode::inside;

  constexpr bool has(Trait trait) const { return (traits | trait) == traits; }
};

inline constexpr Trait kNorm = Trait::reduces | Trait::norm | Trait::quantizes;
inline constexpr Trait kRowNorm = kNorm | Trait::statistics | Trait::axis | Trait::rows;
inline constexpr Trait kChannelNorm =
    kNorm | Trait::statistics | Trait::channels | Trait::averages | Trait::centred;
inline constexpr Trait kAnySoftmax = Trait::reduces | Trait::axis | Trait::softmax | Trait::scales;

/// In the order of Op.
inline constexpr auto kOperators = std::to_array<Operator>({
    {"layernorm", kRowNorm | Trait::averages | Trait::centred, shader::kMoments},
    {"rmsnorm", kRowNorm | Trait::averages, shader::kSquares},
    {"groupnorm", kChannelNorm | Trait::grouped, shader::kMoments},
    {"instancenorm", kChannelNorm, shader::kMoments},
    {"fwht", Trait::transform | Trait::scales | Trait::quantizes, shader::kGiven},
    {"l2norm", kRowNorm, shader::kSquares, 1e-12F, EpsMode::floor},
    {"softmax", kAnySoftmax, shader::kSoftmax},
    {"logsoftmax", kAnySoftmax, shader::kLogSoftmax},
    {"grn", kNorm | Trait::channels, shader::kResponse, 1e-6F, EpsMode::outside},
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
