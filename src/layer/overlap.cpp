// Refuses calls whose result would depend on the order in which threads run, because their tensors overlap.
#include <algorithm>
#include <array>
#include <span>

#include "base/errors.h"
#include "layer/rules.h"

namespace vknorm {
namespace {

/// One axis of a tensor in memory. The stride is in bytes.
struct Axis {
  int64_t stride;
  int64_t count;
};

/// The bytes that a tensor touches: one element, repeated along each axis.
class Footprint {
 public:
  Footprint(const Tensor& tensor, const Storage& storage)
      : element_(element_bytes(tensor.type)), start_(storage.first * element_) {
    if (tensor.packed_axis >= 0) axes_[count_++] = {element_, 4};
    for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
      const int64_t count = axis == tensor.packed_axis ? tensor.shape[axis] / 4 : tensor.shape[axis];
      if (count > 1) axes_[count_++] = {tensor.strides[axis] * element_, count};
    }
  }

  std::span<const Axis> axes() const { return {axes_.data(), count_}; }
  int64_t start() const { return start_; }

  /// Whether no two elements share a byte. It is enough that each stride steps over all that the smaller
  /// strides span, which holds for any permuted or sliced tensor.
  bool is_one_to_one() {
    std::ranges::sort(std::span(axes_.data(), count_), {}, &Axis::stride);
    int64_t span = element_;
    for (const Axis& axis : axes()) {
      if (axis.stride < span) return false;
      span += axis.stride * (axis.count - 1);
    }
    return true;
  }

  /// How far the bytes reach from the start, ignoring the axes whose stride is a multiple of `period`.
  int64_t span_modulo(int64_t period) const {
    int64_t span = element_;
    for (const Axis& axis : axes()) {
      if (axis.stride % period != 0) span += axis.stride * (axis.count - 1);
    }
    return span;
  }

 private:
  std::array<Axis, kMaxRank + 1> axes_;
  size_t count_ = 0;
  int64_t element_;
  int64_t start_;
};

bool are_the_same_elements(const Problem& problem, const View& a, const View& b) {
  for (int axis = 0; axis < problem.shape.rank(); ++axis) {
    const auto index = static_cast<size_t>(axis);
    if (problem.shape[axis] > 1 && a.strides[index] != b.strides[index]) return false;
  }
  return a.storage.first == b.storage.first && a.packed_axis == b.packed_axis &&
         element_bytes(a.storage.type) == element_bytes(b.storage.type);
}

/// Whether the two share no byte because they are interleaved, as the Q and K columns of one QKV matrix are.
/// That is so if, modulo one of the strides, they lie in separate intervals.
bool are_interleaved(const Footprint& a, const Footprint& b) {
  return std::ranges::any_of(a.axes(), [&](const Axis& axis) {
    const int64_t period = axis.stride;
    if (period == 0) return false;
    const int64_t distance = ((b.start() - a.start()) % period + period) % period;
    return a.span_modulo(period) <= distance && distance + b.span_modulo(period) <= period;
  });
}

Status check_pair(const Problem& problem, const Program& program, size_t written, size_t other) {
  const Storage& storage = problem.views[written].storage;
  const Storage& theirs = problem.views[other].storage;
  if (!storage.meets(theirs)) return {};
  // In place is safe only over operands that the written value depends on: a thread must then have loaded an
  // element before it can store over it.
  const bool may_be_in_place =
      storage.has(ShapeRule::full) && (theirs.has(Role::input) || theirs.has(Role::before) ||
                                       (theirs.has(Role::added) && written == shader::kOutput));
  if (may_be_in_place && are_the_same_elements(problem, problem.views[written], problem.views[other]))
    return {};
  if (are_interleaved({*program.operands[written].tensor, storage},
                      {*program.operands[other].tensor, theirs}))
    return {};
  return invalid(storage.kind->name, " and ", theirs.kind->name, " overlap",
                 may_be_in_place ? " in part; in place needs the same offset, strides and element size" : "");
}

}  // namespace

Status check_overlaps(const Problem& problem, const Program& program, uint64_t scratch_bytes) {
  const auto scratch_start = static_cast<int64_t>(problem.scratch.offset);
  const auto scratch_end = static_cast<int64_t>(problem.scratch.offset + scratch_bytes);
  for (size_t slot = 0; slot < problem.slots; ++slot) {
    const Storage& storage = problem.views[slot].storage;
    if (storage.kind == nullptr) continue;
    if (scratch_bytes > 0 && storage.handle == problem.scratch.handle && storage.start_byte() < scratch_end &&
        scratch_start < storage.end_byte()) {
      return invalid("scratch and ", storage.kind->name, " overlap");
    }
    if (!is_written(storage.kind->role)) continue;
    if (!Footprint(*program.operands[slot].tensor, storage).is_one_to_one()) {
      return invalid("the strides of ", storage.kind->name, " make its elements overlap");
    }
    for (size_t other = 0; other < problem.slots; ++other) {
      if (other != slot) VKNORM_TRY(check_pair(problem, program, slot, other));
    }
  }
  return {};
}

}  // namespace vknorm
