// The layers and their parameters by name.
#pragma once

#include <span>

#include "vknorm/layers.h"
#include "vknorm/vknorm.h"

namespace vknorm::c_api {

/// Null past the last one.
const char* param_name(std::string_view type, size_t index);

Result<Layer> create_layer(std::string_view type, std::span<const vknorm_param> params);

}  // namespace vknorm::c_api
