#include "vknorm/tensor.h"

#include <algorithm>
#include <limits>

#include "base/errors.h"

namespace vknorm {
namespace {

int64_t saturating_product(int64_t a, int64_t b) {
  if ((a | b) >> 31 == 0) return a * b;
  // The product in doubles is inexact, but by far less than the gap between 9e18 and INT64_MAX.
  const double estimate = static_cast<double>(a) * static_cast<double>(b);
  return estimate > 9e18 || estimate < -9e18 ? std::numeric_limits<int64_t>::max() : a * b;
}

}  // namespace

Tensor dense_tensor(DType type, const Dims& shape, const BufferRange& memory) {
  return packed_tensor(type, shape, -1, memory);
}

Tensor packed_tensor(DType type, const Dims& shape, int packed_axis, const BufferRange& memory) {
  Tensor tensor = {type, shape, shape, packed_axis, 0, memory};
  int64_t stride = packed_axis < 0 ? 1 : 4;
  for (int axis = std::min(shape.rank(), kMaxRank) - 1; axis >= 0; --axis) {
    tensor.strides[axis] = stride;
    stride =
        saturating_product(stride, std::max<int64_t>(axis == packed_axis ? shape[axis] / 4 : shape[axis], 1));
  }
  return tensor;
}

Result<Tensor> transposed_tensor(DType type, const Dims& shape, const Dims& axes, const BufferRange& memory) {
  if (axes.rank() != shape.rank())
    return invalid("the axis order names ", axes.rank(), " axes, but the shape has ", shape.rank());
  Tensor tensor = dense_tensor(type, shape, memory);
  const int rank = std::min(shape.rank(), kMaxRank);
  int64_t stride = 1;
  uint32_t named = 0;
  for (int place = rank - 1; place >= 0; --place) {
    const int64_t axis = axes[place] < 0 ? axes[place] + rank : axes[place];
    if (axis < 0 || axis >= rank || (named >> axis & 1) != 0)
      return invalid("the axis order must name each of the axes 0 to ", rank - 1, " once");
    named |= 1U << axis;
    tensor.strides[static_cast<int>(axis)] = stride;
    stride = saturating_product(stride, std::max<int64_t>(shape[static_cast<int>(axis)], 1));
  }
  return tensor;
}

int64_t element_count(const Dims& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count = saturating_product(count, size);
  return count;
}

const char* to_string(DType type) {
  if (type == DType::f32) return "f32";
  return type == DType::f16 ? "f16" : (type == DType::i8 ? "i8" : "bf16");
}

std::string to_string(const Dims& shape) {
  std::string text;
  for (const int64_t size : shape) text.append(text.empty() ? "" : "x").append(std::to_string(size));
  return text.empty() ? "a scalar" : text;
}

}  // namespace vknorm
