#include "c_api/layer_types.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/errors.h"

namespace vknorm::c_api {
namespace {

static_assert(VKNORM_ACTIVATION_NONE == static_cast<int>(Activation::none) &&
              VKNORM_ACTIVATION_SILU == static_cast<int>(Activation::silu) &&
              VKNORM_ACTIVATION_GELU == static_cast<int>(Activation::gelu) &&
              VKNORM_ACTIVATION_GELU_TANH == static_cast<int>(Activation::gelu_tanh) &&
              VKNORM_ACTIVATION_RELU == static_cast<int>(Activation::relu));

/// Fills fields from the parameters that a caller gave, and notes which names were asked for.
class ParamReader {
 public:
  explicit ParamReader(std::span<const vknorm_param> given) : given_(given) {}

  template <typename Field>
  void read(const char* name, Field& field) {
    names_.push_back(name);
    bool seen = false;
    for (const vknorm_param& param : given_) {
      if (std::string_view(param.name) != name) continue;
      if (std::exchange(seen, true)) status_ = invalid(name, " is given twice");
      assign(param, field);
    }
  }

  const std::vector<const char*>& names() const { return names_; }

  Status finish() const {
    for (const vknorm_param& param : given_) {
      if (std::ranges::count(names_, std::string_view(param.name)) != 0) continue;
      std::string known;
      for (const char* name : names_) known.append(known.empty() ? "" : ", ").append(name);
      return invalid("there is no parameter '", param.name, "', only ", known);
    }
    return status_;
  }

 private:
  template <typename Field>
  void assign(const vknorm_param& param, Field& field) {
    if constexpr (std::is_enum_v<Field>) {
      int number = 0;
      assign(param, number);
      field = static_cast<Field>(number);
    } else if constexpr (std::is_integral_v<Field>) {
      using Limits = std::numeric_limits<Field>;
      if (param.value == std::trunc(param.value) && param.value >= static_cast<double>(Limits::min()) &&
          param.value < std::ldexp(1.0, Limits::digits)) {
        field = static_cast<Field>(param.value);
      } else {
        status_ = invalid(param.name, " must be ", Limits::digits == 1 ? "0 or 1" : "an integer in range",
                          ", but is ", param.value);
      }
    } else {
      field = static_cast<float>(param.value);
    }
  }

  std::span<const vknorm_param> given_;
  std::vector<const char*> names_;
  Status status_;
};

void read_common(ParamReader& reader, NormParams& params) {
  reader.read("eps", params.eps);
  reader.read("weight_offset", params.weight_offset);
  reader.read("activation", params.activation);
  reader.read("batch_invariant", params.batch_invariant);
}

void read(ParamReader& reader, RowNormParams& params) {
  read_common(reader, params);
  reader.read("axis", params.axis);
  reader.read("over_channels", params.over_channels);
  reader.read("rotate", params.rotate);
}

void read(ParamReader& reader, InstanceNormParams& params) {
  read_common(reader, params);
  reader.read("channels_last", params.channels_last);
}

void read(ParamReader& reader, GroupNormParams& params) {
  read(reader, static_cast<InstanceNormParams&>(params));
  reader.read("groups", params.groups);
  reader.read("uneven_groups", params.uneven_groups);
}

void read(ParamReader& reader, FwhtParams& params) {
  reader.read("scale", params.scale);
  reader.read("order", params.order);
  reader.read("block", params.block);
  reader.read("inverse", params.inverse);
}

template <typename Type, typename Params>
Layer create(ParamReader& reader) {
  Params params;
  read(reader, params);
  return Type(params);
}

struct LayerType {
  const char* name;
  Layer (*create)(ParamReader& reader);
};

constexpr LayerType kTypes[] = {
    {"layernorm", create<LayerNorm, RowNormParams>},
    {"rmsnorm", create<RMSNorm, RowNormParams>},
    {"groupnorm", create<GroupNorm, GroupNormParams>},
    {"instancenorm", create<InstanceNorm, InstanceNormParams>},
    {"fwht", create<FWHT, FwhtParams>},
};

const LayerType* find_type(std::string_view name) {
  const LayerType* found = std::ranges::find(kTypes, name, &LayerType::name);
  return found == std::end(kTypes) ? nullptr : found;
}

}  // namespace

const char* layer_type(size_t index) {
  return index < std::size(kTypes) ? kTypes[index].name : nullptr;
}

const char* param_name(std::string_view type, size_t index) {
  ParamReader reader({});
  if (const LayerType* found = find_type(type)) found->create(reader);
  return index < reader.names().size() ? reader.names()[index] : nullptr;
}

Result<Layer> create_layer(std::string_view type, std::span<const vknorm_param> params) {
  const LayerType* found = find_type(type);
  if (found == nullptr) return invalid("there is no layer type '", type, "'; vknorm_layer_type lists them");
  if (std::ranges::count(params, nullptr, &vknorm_param::name) != 0) {
    return invalid(type, ": the name of a parameter is null");
  }
  ParamReader reader(params);
  Layer layer = found->create(reader);
  const Status status = reader.finish();
  if (!status.ok()) return invalid(type, ": ", status.message());
  return layer;
}

}  // namespace vknorm::c_api
