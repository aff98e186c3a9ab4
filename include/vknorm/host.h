// Tensors in host memory, for simple programs and tests.
#pragma once

#include <cstddef>
#include <vector>

#include "vknorm/export.h"
#include "vknorm/tensor.h"

namespace vknorm {

/// `count` values as a device stores them in `type`, each rounded once, to nearest even.
VKNORM_API std::vector<std::byte> encode(DType type, const float* values, size_t count);
VKNORM_API std::vector<std::byte> encode(DType type, const double* values, size_t count);

/// The exact values of `count` stored elements.
VKNORM_API std::vector<float> decode(DType type, const void* elements, size_t count);

}  // namespace vknorm
