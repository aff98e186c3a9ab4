#include "conformance/placement.h"

#include <cstring>
#include <numeric>

namespace vknorm::conformance {
namespace {

/// With a fixed size in each branch, these are single moves.
void copy_element(DType type, const std::byte* from, std::byte* to) {
  if (type == DType::f32) {
    std::memcpy(to, from, sizeof(uint32_t));
  } else if (type == DType::i8) {
    *to = *from;
  } else {
    std::memcpy(to, from, sizeof(uint16_t));
  }
}

int64_t distance_along(const Tensor& tensor, int axis, int64_t index) {
  const int64_t stride = tensor.strides[axis];
  return axis == tensor.packed_axis ? index / 4 * stride + index % 4 : index * stride;
}

/// Calls visit(byte) with where each element lies in the buffer, in row-major order.
template <typename Visit>
void for_each_byte_offset(const Tensor& tensor, const Visit& visit, int axis = 0, int64_t position = 0) {
  const bool scalar = tensor.shape.rank() == 0;
  for (int64_t index = 0; index < (scalar ? 1 : tensor.shape[axis]); ++index) {
    const int64_t next = position + distance_along(tensor, axis, index);
    if (axis + 1 < tensor.shape.rank()) {
      for_each_byte_offset(tensor, visit, axis + 1, next);
    } else {
      visit(tensor.memory.offset + static_cast<size_t>((tensor.offset + next) * element_bytes(tensor.type)));
    }
  }
}

}  // namespace

Values rounded(DType type, const Values& values) {
  const std::vector<float> exact =
      decode(type, encode(type, values.data(), values.size()).data(), values.size());
  return {exact.begin(), exact.end()};
}

Tensor place_tensor(const Storage& storage, const Dims& shape, uint64_t handle) {
  const Layout& layout = storage.layout;
  Tensor tensor{storage.type, shape, shape, layout.packed_axis, layout.offset, {}};

  std::vector<int> fastest_first(static_cast<size_t>(shape.rank()));
  std::iota(fastest_first.rbegin(), fastest_first.rend(), 0);
  std::stable_partition(fastest_first.begin(), fastest_first.end(),
                        [&](int axis) { return axis == layout.fastest_axis; });
  int64_t stride = int64_t{layout.step} * (layout.packed_axis >= 0 ? 4 : 1);
  int64_t last = layout.offset;
  for (const int axis : fastest_first) {
    if (axis == layout.padded_axis) stride += layout.padding;
    tensor.strides[axis] = stride;
    stride *= axis == layout.packed_axis ? shape[axis] / 4 : shape[axis];
    last += distance_along(tensor, axis, shape[axis] - 1);
  }

  const auto bytes = [&](int64_t count) { return static_cast<uint64_t>(count * element_bytes(tensor.type)); };
  const uint64_t start = kGuardBytes + bytes(layout.range_offset);
  // A device without 16-bit storage needs the range to end with a whole word.
  const uint64_t end = (start + bytes(last + 1) + 3) / 4 * 4;
  tensor.memory = {handle, start, element_count(shape) == 0 ? 0 : end - start};
  return tensor;
}

Operands place_operands(const Case& c) {
  Operands operands;
  uint64_t handles = 0;
  const auto place = [&](const Storage& storage, const Dims& shape, Place over) {
    if (over == Place::own) return place_tensor(storage, shape, ++handles);
    return over == Place::input ? operands.input
                                : (over == Place::residual ? operands.residual : operands.add_after).value();
  };
  operands.input = place(c.input, c.shape, Place::own);
  for (const OperandKind& kind : kOperands) {
    if (!c.has(kind.name) || c.loads(kind.name)) continue;
    const CaseOperand& operand = c.operands.at(kind.name);
    operands.*kind.device = place(operand.storage, c.shape_of(kind), operand.place);
  }
  operands.statistics_only = c.statistics_only;
  if (!c.statistics_only) operands.output = place(c.output, c.shape, c.output_place);
  return operands;
}

void scatter(const Values& values, const Tensor& tensor, std::span<std::byte> buffer) {
  const std::vector<std::byte> dense = encode(tensor.type, values.data(), values.size());
  const std::byte* next = dense.data();
  for_each_byte_offset(tensor, [&](size_t byte) {
    copy_element(tensor.type, next, &buffer[byte]);
    next += element_bytes(tensor.type);
  });
}

Values gather(const Tensor& tensor, std::span<const std::byte> buffer) {
  const auto count = static_cast<size_t>(element_count(tensor.shape));
  std::vector<std::byte> dense(count * static_cast<size_t>(element_bytes(tensor.type)));
  std::byte* next = dense.data();
  for_each_byte_offset(tensor, [&](size_t byte) {
    copy_element(tensor.type, &buffer[byte], next);
    next += element_bytes(tensor.type);
  });
  const std::vector<float> values = decode(tensor.type, dense.data(), count);
  return {values.begin(), values.end()};
}

void copy_elements(const Tensor& tensor, std::span<const std::byte> from, std::span<std::byte> to) {
  for_each_byte_offset(tensor, [&](size_t byte) { copy_element(tensor.type, &from[byte], &to[byte]); });
}

}  // namespace vknorm::conformance
