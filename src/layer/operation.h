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
enum class Op { layernorm, rmsnorm, groupnorm, instancenorm, fwht };

/// An operator takes the parameters and operands whose trait it has.
enum class Trait { norm = 1, centred = 2, rows = 4, channels = 8, grouped = 16, transform = 32 };

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<int>(a) | static_cast<int>(b));
}

/// The fields are those of <vknorm/layers.h>, with their defaults.
struct Operation {
  Op op = Op::layernorm;

  float eps = NormParams{}.eps;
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
};

struct Parameter {
  template <typename... Types>
  using FieldOf = std::variant<Types Operation::*...>;

  const char* name;
  Trait trait;
  FieldOf<float, std::optional<float>, int, int64_t, bool, Activation> field;
  const char* symbol;  ///< For its value, in `help`.
  const char* help;
  bool required = false;  ///< The public APIs have no default, and refuse its zero.
};

// clang-format off
inline constexpr auto kParameters = std::to_array<Parameter>({
    {"eps", Trait::norm, &Operation::eps, "E", "Added to the variance (default 1e-5)"},
    {"weight_offset", Trait::norm, &Operation::weight_offset, "V", "Added to the weight; Gemma uses 1"},
    {"activation", Trait::norm, &Operation::activation, "", "Applied to the result"},
    {"batch_invariant", Trait::norm, &Operation::batch_invariant, "",
     "A row's bits do not depend on the row count; for fwht they never do"},
    {"axis", Trait::rows, &Operation::axis, "A", "The first normalized axis (default -1)"},
    {"over_channels", Trait::rows, &Operation::over_channels, "", "Normalize over C of [N, C, ...]"},
    {"rotate", Trait::rows, &Operation::rotate, "B", "End with an orthonormal FWHT in blocks of B"},
    {"channels_last", Trait::channels, &Operation::channels_last, "", "The input is [N, ..., C], not [N, C, ...]"},
    {"groups", Trait::grouped, &Operation::groups, "G", "The number of groups (required)", true},
    {"uneven_groups", Trait::grouped, &Operation::uneven_groups, "", "G need not divide C; the last group is short"},
    {"scale", Trait::transform, &Operation::scale, "S", "Default: 1 / sqrt(n)"},
    {"order", Trait::transform, &Operation::order, "M", "n is M * 2^k, where M is 12, 20, 28 or 40"},
    {"block", Trait::transform, &Operation::block, "B", "Transform independent blocks of B"},
    {"inverse", Trait::transform, &Operation::inverse, "", "The transposed matrix, then the signs"},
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
});

/// The names of an enumerated parameter's values. Each such type has an overload.
constexpr const auto& kinds_of(Activation /*type*/) {
  return kActivations;
}

/// This and the next three map the public structs onto an Operation.
inline Operation operation_of(Op op, const RowNormParams& params) {
  return {op,          params.eps,           params.weight_offset, params.activation, params.batch_invariant,
          params.axis, params.over_channels, params.rotate};
}

inline Operation operation_of(Op op, const InstanceNormParams& params) {
  Operation operation = operation_of(op, RowNormParams{params});
  operation.channels_last = params.channels_last;
  return operation;
}

inline Operation operation_of(Op op, const GroupNormParams& params) {
  Operation operation = operation_of(op, InstanceNormParams(params));
  operation.groups = params.groups;
  operation.uneven_groups = params.uneven_groups;
  return operation;
}

inline Operation operation_of(Op op, const FwhtParams& params) {
  return {.op = op,
          .scale = params.scale,
          .order = params.order,
          .block = params.block,
          .inverse = params.inverse};
}

}  // namespace vknorm
