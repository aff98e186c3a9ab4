// An operator with its parameters, as one plain value, and the table of those parameters.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "shaders/steps/steps.h"
#include "vknorm/layers.h"

namespace vknorm {

/// In the order of kOperators.
enum class Op { layernorm, rmsnorm, groupnorm, instancenorm, fwht, l2norm, softmax, logsoftmax, grn };

/// Each parameter and operand belongs to one trait, and an operator takes those whose trait it has.
enum class Trait {
  reduces = 1,       ///< Every operator but the FWHT.
  norm = 2,          ///< It has eps, weights and the fused steps.
  statistics = 4,    ///< It divides each row or group by one number, whose inverse is its rstd.
  averages = 8,      ///< That number comes from a mean of squares, and not from their sum.
  centred = 16,      ///< It subtracts a mean.
  axis = 32,         ///< The parameter `axis` says what it reduces.
  rows = 64,         ///< LayerNorm, RMSNorm and L2Norm.
  channels = 128,    ///< It reduces channels, and its weights are per channel.
  grouped = 256,     ///< GroupNorm.
  softmax = 512,     ///< Softmax and LogSoftmax.
  transform = 1024,  ///< The FWHT.
  scales = 2048,     ///< It has the parameter `scale`.
  quantizes = 4096,  ///< Its output may be i8.
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<int>(a) | static_cast<int>(b));
}

/// The fields are those of <vknorm/layers.h>, with their defaults.
struct Operation {
  Op op = Op::layernorm;

  std::optional<float> eps = std::nullopt;  ///< If absent, this and eps_mode take the operator's default.
  float weight_offset = 0;
  Activation activation = Activation::none;
  bool batch_invariant = false;

  int axis = -1;
  bool over_channels = false;
  int64_t rotate = 0;

  bool channels_last = false;
  int64_t groups = 1;
  bool uneven_groups = false;

  std::optional<float> scale = std::nullopt;
  int order = 1;
  int64_t block = 0;
  bool inverse = false;

  std::optional<EpsMode> eps_mode = std::nullopt;
  int correction = 0;
  bool keep_mean = false;
  float mod_offset = 1;
  float slope = NormOptions{}.slope;
  bool rope_interleaved = false;
  int64_t quant_block = 0;
};

/// One field of Operation, as the C API, the Python package and the command name it.
struct Parameter {
  template <typename... Types>
  using FieldOf = std::variant<Types Operation::*...>;

  const char* name;
  Trait trait;
  FieldOf<float, std::optional<float>, int, int64_t, bool, Activation, std::optional<EpsMode>> field;
  const char* symbol;  ///< Stands for its value in `help`.
  const char* help;
  bool required = false;  ///< It has no default: left out, it is 0, which is refused.
};

/// vknorm_layer_param_name numbers them, so new ones go last.
// clang-format off
inline constexpr auto kParameters = std::to_array<Parameter>({
    {"eps", Trait::norm, &Operation::eps, "E", "Default: 1e-5; 1e-12 for l2norm, and 1e-6 for grn"},
    {"weight_offset", Trait::norm, &Operation::weight_offset, "V", "Added to the weight; Gemma uses 1"},
    {"activation", Trait::norm, &Operation::activation, "", "Applied to the result"},
    {"batch_invariant", Trait::reduces, &Operation::batch_invariant, "",
     "A row's bits do not depend on the row count; for fwht they never do"},
    {"axis", Trait::axis, &Operation::axis, "A", "The first normalized axis, or softmax's only one (default -1)"},
    {"over_channels", Trait::rows, &Operation::over_channels, "", "Normalize over C of [N, C, ...]"},
    {"rotate", Trait::rows, &Operation::rotate, "B", "End with an orthonormal FWHT in blocks of B"},
    {"channels_last", Trait::channels, &Operation::channels_last, "", "The input is [N, ..., C], not [N, C, ...]"},
    {"groups", Trait::grouped, &Operation::groups, "G", "The number of groups (required)", true},
    {"uneven_groups", Trait::grouped, &Operation::uneven_groups, "", "G need not divide C; the last group is short"},
    {"scale", Trait::scales, &Operation::scale, "S", "Default: 1 for softmax, and 1 / sqrt(n) for fwht"},
    {"order", Trait::transform, &Operation::order, "M", "n is M * 2^k, where M is 12, 20, 28 or 40"},
    {"block", Trait::transform, &Operation::block, "B", "Transform independent blocks of B"},
    {"inverse", Trait::transform, &Operation::inverse, "", "The transposed matrix, then the signs"},
    {"eps_mode", Trait::statistics, &Operation::eps_mode, "",
     "Divide by sqrt(v + eps), sqrt(v) + eps or max(sqrt(v), eps). Default: inside; floor for l2norm"},
    {"correction", Trait::averages, &Operation::correction, "1", "The variance divides by N - 1"},
    {"keep_mean", Trait::centred, &Operation::keep_mean, "", "Divide by the spread without removing the mean"},
    {"mod_offset", Trait::norm, &Operation::mod_offset, "V", "Added to the modulation's scale (default 1)"},
    {"slope", Trait::norm, &Operation::slope, "S", "Of a leaky ReLU (default 0.01)"},
    {"rope_interleaved", Trait::rows, &Operation::rope_interleaved, "", "The pairs are (2i, 2i + 1), not (i, i + D / 2)"},
    {"quant_block", Trait::quantizes, &Operation::quant_block, "B", "An i8 output has a scale for each block of B"},
});
// clang-format on

struct ActivationKind {
  const char* name;
  uint32_t step;
};

/// In the order of Activation.
inline constexpr auto kActivations = std::to_array<ActivationKind>({
    {"none", shader::kNoStep},
    {"silu", shader::kSiluStep},
    {"gelu", shader::kGeluStep},
    {"gelu_tanh", shader::kGeluTanhStep},
    {"relu", shader::kReluStep},
    {"leaky_relu", shader::kLeakyReluStep},
});

struct EpsModeKind {
  const char* name;
};

/// In the order of EpsMode.
inline constexpr auto kEpsModes = std::to_array<EpsModeKind>({{"inside"}, {"outside"}, {"floor"}});

/// The names of an enumerated parameter's values. Each such type has an overload.
constexpr const auto& kinds_of(Activation /*type*/) {
  return kActivations;
}

constexpr const auto& kinds_of(EpsMode /*type*/) {
  return kEpsModes;
}

/// A parameter's type, without any std::optional around it.
template <typename Field>
using ValueOf = typename decltype(std::optional(Field{}))::value_type;

/// The size of the last axis, or 1 for a scalar. The rank must be within kMaxRank.
inline int64_t last_size(const Dims& shape) {
  return shape.begin() == shape.end() ? 1 : shape.end()[-1];
}

}  // namespace vknorm
