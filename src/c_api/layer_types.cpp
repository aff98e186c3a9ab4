// Makes a layer from the name of its type and a list of named parameters.
#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "c_api/arguments.h"
#include "layer/operators.h"

namespace vknorm::c_api {
namespace {

static_assert(VKNORM_ACTIVATION_NONE == static_cast<int>(Activation::none) &&
              VKNORM_ACTIVATION_SILU == static_cast<int>(Activation::silu) &&
              VKNORM_ACTIVATION_GELU == static_cast<int>(Activation::gelu) &&
              VKNORM_ACTIVATION_GELU_TANH == static_cast<int>(Activation::gelu_tanh) &&
              VKNORM_ACTIVATION_RELU == static_cast<int>(Activation::relu) &&
              VKNORM_ACTIVATION_LEAKY_RELU == static_cast<int>(Activation::leaky_relu));
static_assert(VKNORM_EPS_INSIDE == static_cast<int>(EpsMode::inside) &&
              VKNORM_EPS_OUTSIDE == static_cast<int>(EpsMode::outside) &&
              VKNORM_EPS_FLOOR == static_cast<int>(EpsMode::floor));

template <typename Field>
Status assign(const vknorm_param& param, Field& field) {
  if constexpr (std::is_enum_v<Field> || std::is_integral_v<Field>) {
    using Integer = std::conditional_t<std::is_enum_v<Field>, int, Field>;
    using Limits = std::numeric_limits<Integer>;
    if (param.value != std::trunc(param.value) || param.value < static_cast<double>(Limits::min()) ||
        param.value >= std::ldexp(1.0, Limits::digits)) {
      return invalid(param.name, " must be ", Limits::digits == 1 ? "0 or 1" : "an integer in range",
                     ", but is ", param.value);
    }
    field = static_cast<Field>(static_cast<Integer>(param.value));
  } else {
    field = static_cast<float>(param.value);
  }
  return {};
}

template <typename Field>
Status assign(const vknorm_param& param, std::optional<Field>& field) {
  return assign(param, field.emplace());
}

Status read_params(std::span<const vknorm_param> given, Operation& operation) {
  if (std::ranges::count(given, nullptr, &vknorm_param::name) != 0) {
    return invalid("the name of a parameter is null");
  }
  std::vector<Parameter> known;
  std::string names;
  for (const Parameter& parameter : kParameters) {
    if (!operator_of(operation.op).has(parameter.trait)) continue;
    known.push_back(parameter);
    names.append(names.empty() ? "" : ", ").append(parameter.name);
    if (parameter.required) std::visit([&](auto field) { operation.*field = {}; }, parameter.field);
  }
  for (const vknorm_param& param : given) {
    const std::string_view name = param.name;
    const auto found = std::ranges::find(known, name, &Parameter::name);
    if (found == known.end()) return invalid("there is no parameter '", name, "', only ", names);
    if (std::ranges::count(given, name, &vknorm_param::name) > 1) return invalid(name, " is given twice");
    VKNORM_TRY(std::visit([&](auto field) { return assign(param, operation.*field); }, found->field));
  }
  return {};
}

}  // namespace

const char* param_name(std::string_view type, size_t index) {
  const auto found = std::ranges::find(kOperators, type, &Operator::name);
  for (const Parameter& parameter : kParameters) {
    if (found != kOperators.end() && found->has(parameter.trait) && index-- == 0) return parameter.name;
  }
  return nullptr;
}

Result<Layer> create_layer(std::string_view type, std::span<const vknorm_param> params) {
  const auto found = std::ranges::find(kOperators, type, &Operator::name);
  if (found == kOperators.end()) {
    return invalid("there is no layer type '", type, "'; vknorm_layer_type lists them");
  }
  Operation operation{.op = static_cast<Op>(found - kOperators.begin())};
  const Status status = read_params(params, operation);
  if (!status.ok()) return invalid(type, ": ", status.message());
  return make_layer(operation);
}

}  // namespace vknorm::c_api
