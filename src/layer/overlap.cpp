#include "layer/overlap.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/errors.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// In bytes.
struct Step {
  int64_t stride;
  int64_t count;
};

/// The bytes that a view touches: an element, repeated along each step.
class Footprint {
 public:
  Footprint(const Problem& problem, size_t operand) {
    const View& view = problem.views[operand];
    element_ = element_bytes(view.storage.type);
    start_ = view.storage.first * element_;
    if (view.packed_axis >= 0) steps_[count_++] = {element_, 4};
    for (int axis = 0; axis < problem.shape.rank(); ++axis) {
      const int64_t count = axis == view.packed_axis ? problem.shape[axis] / 4 : problem.shape[axis];
      if (count > 1) steps_[count_++] = {view.strides[static_cast<size_t>(axis)] * element_, count};
    }
  }

  std::span<const Step> steps() const { return {steps_.data(), count_}; }
  int64_t start() const { return start_; }

  /// Whether each step clears all that the smaller ones span, as in any permuted or sliced tensor.
  bool is_one_to_one() {
    std::ranges::sort(std::span(steps_.data(), count_), {}, &Step::stride);
    int64_t span = element_;
    for (const Step& step : steps()) {
      if (step.stride < span) return false;
      span += step.stride * (step.count - 1);
    }
    return true;
  }

  /// How far the bytes reach from the start, once steps by whole periods are left out.
  int64_t span_modulo(int64_t period) const {
    int64_t span = element_;
    for (const Step& step : steps()) {
      if (step.stride % period != 0) span += step.stride * (step.count - 1);
    }
    return span;
  }

 private:
  std::array<Step, kMaxRank + 1> steps_;
  size_t count_ = 0;
  int64_t element_;
  int64_t start_;
};

bool ranges_meet(const Storage& storage, uint64_t handle, int64_t start, int64_t end) {
  const int64_t bytes = element_bytes(storage.type);
  return storage.present && handle != 0 && storage.handle == handle && storage.first * bytes < end &&
         start < (storage.last + 1) * bytes;
}

bool are_the_same_elements(const Problem& problem, const View& a, const View& b) {
  for (int axis = 0; axis < problem.shape.rank(); ++axis) {
    const auto index = static_cast<size_t>(axis);
    if (problem.shape[axis] > 1 && a.strides[index] != b.strides[index]) return false;
  }
  return a.storage.first == b.storage.first && a.packed_axis == b.packed_axis &&
         element_bytes(a.storage.type) == element_bytes(b.storage.type);
}

/// Whether the two take turns, as the Q and K columns of one QKV matrix do.
bool are_interleaved(const Footprint& a, const Footprint& b) {
  return std::ranges::any_of(a.steps(), [&](const Step& step) {
    const int64_t period = step.stride;
    if (period == 0) return false;
    const int64_t distance = ((b.start() - a.start()) % period + period) % period;
    return a.span_modulo(period) <= distance && distance + b.span_modulo(period) <= period;
  });
}

Status check_pair(const Problem& problem, size_t written, size_t other) {
  const Storage& storage = problem.views[written].storage;
  const int64_t bytes = element_bytes(storage.type);
  if (!ranges_meet(problem.views[other].storage, storage.handle, storage.first * bytes,
                   (storage.last + 1) * bytes)) {
    return {};
  }
  const bool may_be_in_place = !is_statistic(written) && (other == kInput || other == kResidual);
  if (may_be_in_place && are_the_same_elements(problem, problem.views[written], problem.views[other]))
    return {};
  if (are_interleaved(Footprint(problem, written), Footprint(problem, other))) return {};
  return invalid(kOperandRoles[written], " and ", kOperandRoles[other], " overlap",
                 may_be_in_place ? " in part; in place needs the same offset, strides and element size" : "");
}

}  // namespace

Status check_overlaps(const Problem& problem, uint64_t scratch_bytes) {
  const auto scratch_start = static_cast<int64_t>(problem.scratch.offset);
  const auto scratch_end = static_cast<int64_t>(problem.scratch.offset + scratch_bytes);
  for (size_t operand = 0; operand < kOperandCount; ++operand) {
    const Storage& storage = problem.views[operand].storage;
    if (!storage.present) continue;
    if (scratch_bytes > 0 && ranges_meet(storage, problem.scratch.handle, scratch_start, scratch_end)) {
      return invalid("scratch and ", kOperandRoles[operand], " overlap");
    }
    if (!is_written(operand)) continue;
    if (!is_statistic(operand) && !Footprint(problem, operand).is_one_to_one()) {
      return invalid("the strides of ", kOperandRoles[operand], " make its elements overlap");
    }
    for (size_t other = 0; other < kOperandCount; ++other) {
      if (other != operand) VKNORM_TRY(check_pair(problem, operand, other));
    }
  }
  return {};
}

}  // namespace vknorm
