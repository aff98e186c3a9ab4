// The Hadamard matrices of orders 12, 20, 28 and 40. Rotated checkpoints depend on these exact ones.
#pragma once

#include <array>
#include <cstdint>

#include "base/internal_api.h"
#include "shaders/constants.h"

namespace vknorm {

struct OrderMatrix {
  int size;                                         ///< Of the dense factor.
  bool doubled;                                     ///< The matrix is [D D; D -D] of that factor D.
  std::array<uint32_t, shader::kMaxOrder> columns;  ///< Bit i is set where row i is -1.
};

/// `order` is 12, 20, 28 or 40.
VKNORM_INTERNAL_API const OrderMatrix& order_matrix(int order, bool transposed);

}  // namespace vknorm
