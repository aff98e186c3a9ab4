// The C API's structs, checked and turned into those of the C++ API.
#pragma once

#include "vknorm/layers.h"
#include "vknorm/vknorm.h"
#include "vknorm/vulkan.h"

namespace vknorm::c_api {

/// Fails if `flags` has a bit that `known` lacks.
Status check_flags(const char* name, uint64_t flags, uint64_t known);

Status convert_shape(const char* role, const int64_t* sizes, int32_t rank, Dims& shape);
Status convert(const char* role, const vknorm_tensor* given, Tensor& tensor);
Status convert(const vknorm_operands* given, Operands& operands);
Status convert(const vknorm_host_device* given, HostDevice& host);

}  // namespace vknorm::c_api
