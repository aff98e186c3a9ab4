#pragma once

#include <cstdint>
#include <optional>

#include "vknorm/layers.h"

namespace vknorm::conformance {

enum class Op { layernorm, rmsnorm, groupnorm, instancenorm, fwht };

/// Any layer's parameters, as one plain value. The fields are those of <vknorm/layers.h>.
struct Operation {
  Op op = Op::layernorm;

  float eps = 1e-5F;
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

/// The same as Layer::name.
const char* to_string(Op op);

Layer make_layer(const Operation& operation);

}  // namespace vknorm::conformance
