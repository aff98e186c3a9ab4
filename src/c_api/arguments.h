// The C API's structs, checked and turned into those of the C++ API.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "base/errors.h"
#include "vknorm/layers.h"
#include "vknorm/vknorm.h"
#include "vknorm/vulkan.h"

namespace vknorm::c_api {

/// Copies a struct that the caller compiled against any release's header, and reads no byte past its
/// struct_size. Fields that an earlier release lacks become zero. Fields that a later release added must be
/// zero.
template <typename Struct>
Status read_struct(const char* role, const Struct* given, size_t first_released_size, Struct& read) {
  constexpr size_t kLargestPlausibleSize = 4096;
  if (given == nullptr) return invalid(role, " is null");
  size_t size = 0;
  std::memcpy(&size, given, sizeof(size));
  const bool splits_a_field = size < sizeof(Struct) && size % alignof(Struct) != 0;
  if (size < first_released_size || size > kLargestPlausibleSize || splits_a_field) {
    return invalid("the struct_size of ", role, " is ", size, ", but must be its sizeof");
  }
  const size_t known = std::min(size, sizeof(Struct));
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  if (std::any_of(bytes + known, bytes + size, [](auto byte) { return byte != 0; })) {
    return unsupported(role, " sets a field that vknorm " VKNORM_VERSION " does not have");
  }
  read = {};
  std::memcpy(&read, given, known);
  return {};
}

/// Fails if `flags` has a bit that `known` lacks.
Status check_flags(const char* name, uint64_t flags, uint64_t known);

Status convert_shape(const char* role, const int64_t* sizes, int32_t rank, Dims& shape);
Status convert(const char* role, const vknorm_tensor* pointer, Tensor& tensor);
Status convert(const vknorm_operands* pointer, Operands& operands);
Status convert(const vknorm_host_device* pointer, HostDevice& host);

/// The name of a layer type's parameter number `index`, or null past the last one.
const char* param_name(std::string_view type, size_t index);

Result<Layer> create_layer(std::string_view type, std::span<const vknorm_param> params);

}  // namespace vknorm::c_api
