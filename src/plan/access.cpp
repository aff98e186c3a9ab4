#include "plan/access.h"

#include "base/sizes.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// `width` is a power of two.
bool is_multiple(int64_t value, int64_t width) {
  return (value & (width - 1)) == 0;
}

template <size_t kCapacity>
bool strides_are_multiples(const Axes<kCapacity>& axes, size_t first_axis, size_t operand, int64_t width) {
  for (size_t index = first_axis; index < axes.count; ++index) {
    if (!is_multiple(axes[index].strides[operand], width)) return false;
  }
  return true;
}

bool is_contiguous(const IndexSpace& space, size_t operand) {
  return space.positions[0].strides[operand] == 1 && space.is_linear(operand);
}

/// Peeling aligns the input; another operand is aligned with it if they are in step in every row.
bool is_in_step_with_input(const IndexSpace& space, size_t operand, int64_t width) {
  for (size_t index = 0; index < space.rows.count; ++index) {
    if (!is_multiple(space.rows[index].strides[operand] - space.rows[index].strides[kInput], width))
      return false;
  }
  return is_multiple(space.origins[operand] - space.origins[kInput], width);
}

bool is_aligned_along(const IndexSpace& space, size_t operand, const QuadLayout& layout, int64_t width) {
  if (layout.peel != 0) return is_contiguous(space, operand) && is_in_step_with_input(space, operand, width);
  const Axis& fastest = space.positions[0];
  const bool whole_runs = fastest.strides[operand] == 1 && is_multiple(fastest.size, width) &&
                          strides_are_multiples(space.positions, 1, operand, width);
  return (whole_runs || is_contiguous(space, operand)) && is_multiple(space.origins[operand], width) &&
         strides_are_multiples(space.rows, 0, operand, width);
}

bool is_aligned_across(const IndexSpace& space, size_t operand, int64_t width) {
  if (space.rows[0].strides[operand] != 1 || !is_multiple(space.origins[operand], width) ||
      !strides_are_multiples(space.rows, 1, operand, width)) {
    return false;
  }
  if (width == 4) return strides_are_multiples(space.positions, 0, operand, width);
  // A pair is two positions of one pack.
  return space.rows[0].size == 4 && space.positions[0].strides[operand] == 4 && space.is_linear(operand) &&
         is_multiple(space.positions.size, 2);
}

bool is_aligned(const IndexSpace& space, size_t operand, const QuadLayout& layout, int64_t width) {
  if (space.pack_gaps[operand] != 0) return false;
  return layout.lanes == kAcross ? is_aligned_across(space, operand, width)
                                 : is_aligned_along(space, operand, layout, width);
}

bool is_same_in_all_lanes(const IndexSpace& space, size_t operand, const QuadLayout& layout) {
  if (layout.lanes == kAcross) return space.rows[0].strides[operand] == 0;
  const Axis& fastest = space.positions[0];
  return fastest.strides[operand] == 0 &&
         (space.is_linear(operand) || (layout.peel == 0 && is_multiple(fastest.size, 4)));
}

}  // namespace

uint32_t choose_access(const IndexSpace& space, size_t operand, const QuadLayout& layout) {
  const Storage& storage = space.storage[operand];
  if (!storage.present) return kAbsent;
  if (layout.staged && (operand == kInput || operand == kOutput)) return kVector;
  if (layout.lanes == kSingle || is_statistic(operand)) return kScalars;
  if (layout.paired && storage.type != DType::f32 && is_aligned(space, operand, layout, 8)) return kPair;
  if (is_aligned(space, operand, layout, 4)) return kVector;
  if (is_written(operand)) return kScalars;
  if (is_same_in_all_lanes(space, operand, layout)) return kSplat;
  const bool last_vector_is_readable = round_up(storage.last + 1, 4) * 4 <= storage.end_bytes;
  const bool shifts = layout.lanes == kAlong && storage.type == DType::f32 && is_contiguous(space, operand);
  return shifts && last_vector_is_readable ? kShifted : kScalars;
}

bool moves_whole_units(const IndexSpace& space, const QuadLayout& layout) {
  const uint32_t whole = layout.paired ? kPair : kVector;
  return choose_access(space, kInput, layout) == whole && choose_access(space, kOutput, layout) == whole;
}

bool can_be_staged(const IndexSpace& space) {
  if (space.rows.count > 1 || space.has(kResidual) || space.has(kMean) || space.has(kRstd)) return false;
  for (size_t operand = 0; operand < kOperandCount; ++operand) {
    const bool moved = operand == kInput || operand == kOutput;
    if (space.has(operand) && space.rows[0].strides[operand] != (moved ? space.positions.size : 0))
      return false;
    if (moved && !(is_contiguous(space, operand) && is_multiple(space.origins[operand], 4))) return false;
  }
  return true;
}

bool lanes_can_be_rows(const IndexSpace& space) {
  return space.rows_are_adjacent() && space.rows[0].strides[kInput] == 1 &&
         is_multiple(space.rows[0].size, 4) && space.pack_gaps == PerOperand<int64_t>{};
}

}  // namespace vknorm
