// Checks a call's tensors one by one, and describes each as a view along the input's axes.
#include <algorithm>

#include "base/errors.h"
#include "layer/rules.h"

namespace vknorm {
namespace {

/// Small enough that adding a tensor's size in bytes cannot overflow an int64_t.
constexpr uint64_t kMaxBufferBytes = uint64_t{1} << 60;

Status check_layout(const OperandUse& kind, const Tensor& tensor) {
  const char* role = kind.name;
  const Dims& shape = tensor.shape;
  if (tensor.type < DType::f32 || tensor.type > (kind.role == Role::output ? DType::i8 : DType::bf16)) {
    return invalid("the type of ", role, " is not f32, f16 or bf16");
  }
  if (tensor.strides.rank() != shape.rank()) {
    return invalid(role, " has ", shape.rank(), " axes but ", tensor.strides.rank(), " strides");
  }
  if (tensor.offset < 0 || std::ranges::any_of(tensor.strides, [](int64_t stride) { return stride < 0; })) {
    return invalid(role, " has a negative stride or offset");
  }
  if (tensor.packed_axis < -1 || tensor.packed_axis >= shape.rank()) {
    return invalid("the packed axis of ", role, " is ", tensor.packed_axis, ", but it has ", shape.rank(),
                   " axes");
  }
  if (tensor.packed_axis >= 0 && shape[tensor.packed_axis] % 4 != 0) {
    return invalid("the packed axis of ", role, " has size ", shape[tensor.packed_axis],
                   ", which is no multiple of 4");
  }
  if (tensor.memory.offset % static_cast<uint64_t>(element_bytes(tensor.type)) != 0) {
    return invalid("the memory offset of ", role, ", ", tensor.memory.offset,
                   ", is no multiple of its element size");
  }
  return {};
}

/// Checks that the tensor lies within its memory, and fills in `storage`.
Status locate(const OperandUse& kind, const Tensor& tensor, Storage& storage) {
  const char* role = kind.name;
  const BufferRange& memory = tensor.memory;
  // In doubles, which cannot overflow and are exact up to the limit.
  double span = static_cast<double>(tensor.offset) + (tensor.packed_axis >= 0 ? 3 : 0);
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    const int64_t steps = (axis == tensor.packed_axis ? tensor.shape[axis] / 4 : tensor.shape[axis]) - 1;
    span += static_cast<double>(steps) * static_cast<double>(tensor.strides[axis]);
  }
  if (span >= static_cast<double>(kMaxElements) || memory.offset > kMaxBufferBytes) {
    return unsupported("too large: the offset and strides of ", role, " reach past element ", kMaxElements);
  }
  const int64_t bytes = element_bytes(tensor.type);
  const auto last = static_cast<int64_t>(span);
  const bool unplaced = memory.handle == 0 && memory.size == 0;
  const auto size = static_cast<int64_t>(unplaced ? kMaxBufferBytes : std::min(memory.size, kMaxBufferBytes));
  if ((last + 1) * bytes > size) {
    return invalid(role, " of shape ", to_string(tensor.shape), " needs ", (last + 1) * bytes,
                   " bytes, but its memory has ", memory.size);
  }
  const auto start = static_cast<int64_t>(memory.offset);
  const int64_t base = start >> (bytes / 2);  // start / bytes, for 1, 2 or 4 bytes.
  const uint64_t handle = memory.handle != 0 ? memory.handle : reinterpret_cast<uintptr_t>(&storage);
  storage = {&kind, tensor.type, handle, base + tensor.offset, base + last, start + size};
  return {};
}

/// The tensor's shape must already be known to fit the map.
Status make_view(const OperandUse& kind, const Tensor& tensor, const AxisMap& map, View& view) {
  VKNORM_TRY(check_layout(kind, tensor));
  if (element_count(tensor.shape) == 0) return {};
  VKNORM_TRY(locate(kind, tensor, view.storage));
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    const int input_axis = map[static_cast<size_t>(axis)];
    if (input_axis < 0) continue;
    // An axis of size 1 may have any stride, so locate() has not bounded it. Clamp it against overflow.
    int64_t stride = std::min(tensor.strides[axis], kMaxElements);
    if (axis == tensor.packed_axis) {
      // If the packs of four are adjacent, or there is only one, the axis is simply contiguous.
      if (stride == 4 || tensor.shape[axis] == 4) {
        stride = 1;
      } else {
        view.packed_axis = input_axis;
      }
    }
    view.strides[static_cast<size_t>(input_axis)] = stride;
  }
  return {};
}

Status make_weight_view(const OperandUse& kind, const Tensor& tensor, const Shapes& shapes, const Dims& input,
                        View& view) {
  const int first = shapes.first_weight_axis;
  const int end = shapes.end_weight_axis;
  const Dims expected(input.begin() + first, static_cast<size_t>(end - first));
  if (tensor.shape == expected) return make_view(kind, tensor, axes_from(first), view);
  if (tensor.shape != Dims{element_count(expected)}) {
    return invalid(kind.name, " has shape ", to_string(tensor.shape), ", but an input of shape ",
                   to_string(input), " needs ", kind.name, " of shape ", to_string(expected), " (length ",
                   element_count(expected), ")");
  }
  // The weights are flattened. Map them to the last normalized axis, and derive the other axes' strides.
  VKNORM_TRY(make_view(kind, tensor, axes_from(end - 1), view));
  if (view.storage.kind == nullptr) return {};
  if (view.packed_axis >= 0) return unsupported("a flattened ", kind.name, " cannot be packed with gaps");
  for (auto axis = static_cast<size_t>(end - 1); axis > static_cast<size_t>(first); --axis) {
    view.strides[axis - 1] = view.strides[axis] * input[static_cast<int>(axis)];
  }
  return {};
}

/// `last` is the size that the tensor's last axis must have, unless that is 1.
Status make_broadcast_view(const OperandUse& kind, const Tensor& tensor, const Dims& input, int64_t last,
                           View& view) {
  const int first = input.rank() - tensor.shape.rank();
  AxisMap map = axes_from(first);
  bool fits = first >= 0;
  for (int axis = 0; fits && axis < tensor.shape.rank(); ++axis) {
    if (tensor.shape[axis] == (axis + 1 == tensor.shape.rank() ? last : input[first + axis])) continue;
    map[static_cast<size_t>(axis)] = -1;
    fits = tensor.shape[axis] == 1;
  }
  if (fits) return make_view(kind, tensor, map, view);
  return invalid(kind.name, " of shape ", to_string(tensor.shape),
                 " does not broadcast to the input's shape ", to_string(input));
}

Status make_pairs_view(const OperandUse& kind, const Tensor& tensor, const Shapes& shapes, const Dims& input,
                       View& view) {
  const int64_t size = last_size(input);
  const int64_t own = last_size(tensor.shape);
  if (size % 2 != 0) return invalid("a rotary embedding needs an even last axis, but it is ", size);
  if (own == size / 2 || (own == size && shapes.allows_wide_pairs))
    return make_broadcast_view(kind, tensor, input, own, view);
  return invalid(kind.name, " has shape ", to_string(tensor.shape), ", but its last axis must be ", size / 2,
                 shapes.allows_wide_pairs ? concat(" or ", size) : "");
}

}  // namespace

AxisMap axes_from(int first) {
  AxisMap map{};
  for (int& axis : map) axis = first++;
  return map;
}

Status check_shape(const char* role, const Dims& shape) {
  if (shape.rank() > kMaxRank)
    return unsupported(role, " has rank ", shape.rank(), ", and the limit is ", kMaxRank);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    return invalid("the shape of ", role, ", ", to_string(shape), ", has a negative size");
  }
  if (element_count(shape) > kMaxElements) {
    return unsupported("too large: ", role, " of shape ", to_string(shape), " has over ", kMaxElements,
                       " elements");
  }
  return {};
}

Status add_view(const OperandUse& kind, const Tensor& tensor, const Shapes& shapes, Problem& problem) {
  View& view = problem.views[problem.slots++] = {.packed_axis = -1};
  if (kind.shape == ShapeRule::weights) return make_weight_view(kind, tensor, shapes, problem.shape, view);
  if (kind.shape == ShapeRule::broadcast)
    return make_broadcast_view(kind, tensor, problem.shape, last_size(problem.shape), view);
  if (kind.shape == ShapeRule::pairs) return make_pairs_view(kind, tensor, shapes, problem.shape, view);
  const bool full = kind.shape == ShapeRule::full;
  const bool scales = kind.shape == ShapeRule::scales;
  if (const Dims& shape = full ? problem.shape : (scales ? shapes.scales : shapes.statistics);
      tensor.shape != shape) {
    return invalid("the shape of ", kind.name, " is ", to_string(tensor.shape),
                   full ? ", but the input's is " : ", but must be ", to_string(shape));
  }
  if (!full && tensor.type != DType::f32) return invalid("the type of ", kind.name, " must be f32");
  if (!full && tensor.packed_axis >= 0) return unsupported(kind.name, " cannot be packed");
  VKNORM_TRY(make_view(kind, tensor, full || scales ? axes_from(0) : shapes.statistics_axes, view));
  if (tensor.type == DType::i8 && view.packed_axis == problem.shape.rank() - 1)
    return unsupported("an output of type i8 cannot be packed along its last axis with gaps");
  return {};
}

}  // namespace vknorm
