#include "plan/common/access.h"

#include "base/sizes.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

constexpr int64_t kShortestShiftedRow = 128;

/// `width` is a power of two.
bool is_multiple(int64_t value, int64_t width) {
  return (value & (width - 1)) == 0;
}

template <size_t kCapacity>
bool strides_are_multiples(const Axes<kCapacity>& axes, size_t first_axis, size_t slot, int64_t width) {
  for (size_t index = first_axis; index < axes.count; ++index) {
    if (!is_multiple(axes[index].strides[slot], width)) return false;
  }
  return true;
}

bool is_contiguous(const IndexSpace& space, size_t slot) {
  return space.positions[0].strides[slot] == 1 && space.is_linear(slot);
}

/// Peeling aligns the input. Another operand is then aligned too, if its distance from the input is aligned
/// in every row.
bool is_in_step_with_input(const IndexSpace& space, size_t slot, int64_t width) {
  for (size_t index = 0; index < space.rows.count; ++index) {
    if (!is_multiple(space.rows[index].strides[slot] - space.rows[index].strides[kInput], width))
      return false;
  }
  return is_multiple(space.origins[slot] - space.origins[kInput], width);
}

bool is_aligned_along(const IndexSpace& space, size_t slot, const QuadLayout& layout, int64_t width) {
  if (layout.peel != 0) return is_contiguous(space, slot) && is_in_step_with_input(space, slot, width);
  const Axis& fastest = space.positions[0];
  const bool whole_runs = fastest.strides[slot] == 1 && is_multiple(fastest.size, width) &&
                          strides_are_multiples(space.positions, 1, slot, width);
  return (whole_runs || is_contiguous(space, slot)) && is_multiple(space.origins[slot], width) &&
         strides_are_multiples(space.rows, 0, slot, width);
}

bool is_aligned_across(const IndexSpace& space, size_t slot, int64_t width) {
  if (space.rows[0].strides[slot] != 1 || !is_multiple(space.origins[slot], width) ||
      !strides_are_multiples(space.rows, 1, slot, width)) {
    return false;
  }
  if (width == 4) return strides_are_multiples(space.positions, 0, slot, width);
  // Across rows, a pair is two positions of the same pack.
  return space.rows[0].size == 4 && space.positions[0].strides[slot] == 4 && space.is_linear(slot) &&
         is_multiple(space.positions.size, 2);
}

bool is_aligned(const IndexSpace& space, size_t slot, const QuadLayout& layout, int64_t width) {
  if (space.pack_gaps[slot] != 0) return false;
  return layout.lanes == kAcross ? is_aligned_across(space, slot, width)
                                 : is_aligned_along(space, slot, layout, width);
}

bool is_same_in_all_lanes(const IndexSpace& space, size_t slot, const QuadLayout& layout) {
  if (layout.lanes == kAcross) return space.rows[0].strides[slot] == 0;
  const Axis& fastest = space.positions[0];
  return fastest.strides[slot] == 0 &&
         (space.is_linear(slot) || (layout.peel == 0 && is_multiple(fastest.size, 4)));
}

}  // namespace

uint32_t choose_access(const IndexSpace& space, size_t slot, const QuadLayout& layout) {
  const Storage& storage = space.storage[slot];
  if (!space.has(slot)) return kAbsent;
  if (layout.staged && (slot == kInput || slot == kOutput)) return kVector;
  if (layout.lanes == kSingle || storage.has(Role::statistic) || storage.has(ShapeRule::statistics))
    return kScalars;
  const bool pairs = layout.paired && element_bytes(storage.type) == 2 && !storage.has(ShapeRule::pairs);
  if (pairs && is_aligned(space, slot, layout, 8)) return kPair;
  if (is_aligned(space, slot, layout, 4)) return kVector;
  const bool lanes_share_axis = layout.lanes == kAlong && layout.peel == 0 && space.pack_gaps[slot] == 0 &&
                                is_multiple(space.positions[0].size, 4);
  const uint32_t one_by_one = lanes_share_axis && !space.is_linear(slot) ? kStrided : kScalars;
  if (is_written(storage.kind->role)) return one_by_one;
  if (is_same_in_all_lanes(space, slot, layout)) return kSplat;
  if (layout.lanes == kAlong && space.positions[0].strides[slot] == 0 && space.positions[0].size >= 4)
    return kTwoSplats;
  const bool last_vector_is_readable = round_up(storage.last + 1, 4) * 4 <= storage.end_bytes;
  // Beside short rows of 16-bit data, the arithmetic of a shift costs more than the loads that it saves.
  const bool shifts_pay =
      space.positions.size >= kShortestShiftedRow || space.storage[kInput].type == DType::f32;
  const bool shifts =
      shifts_pay && layout.lanes == kAlong && storage.type == DType::f32 && is_contiguous(space, slot);
  return shifts && last_vector_is_readable ? kShifted : one_by_one;
}

bool moves_whole_units(const IndexSpace& space, const QuadLayout& layout) {
  const uint32_t whole = layout.paired ? kPair : kVector;
  return choose_access(space, kInput, layout) == whole &&
         (!space.has(kOutput) || choose_access(space, kOutput, layout) == whole);
}

bool can_be_staged(const IndexSpace& space) {
  if (space.rows.count > 1 || space.any(ShapeRule::statistics) || space.borders != nullptr) return false;
  for (size_t slot = 0; slot < space.slots; ++slot) {
    const bool moved = slot == kInput || slot == kOutput;
    if (space.has(slot) && space.rows[0].strides[slot] != (moved ? space.positions.size : 0)) return false;
    if (moved && !(is_contiguous(space, slot) && is_multiple(space.origins[slot], 4))) return false;
  }
  return true;
}

bool lanes_can_be_rows(const IndexSpace& space) {
  const Axis& row = space.rows[0];
  const Axis& position = space.positions[0];
  if (!is_multiple(row.size, 4) || space.pack_gaps != PerSlot<int64_t>{}) return false;
  // Where the two tensors disagree, a quad is the leading tensor's pack.
  const size_t leader = space.leading_slot;
  if (row.strides[leader] == 1 && row.size == 4 && position.strides[leader] > 1) return true;
  if (position.strides[leader] == 1 && position.size == 4) return false;
  return row.strides[kInput] == 1 && position.strides[kInput] > 1;
}

bool rows_lie_side_by_side(const IndexSpace& space, const QuadLayout& layout) {
  const size_t slot = space.leading_slot;
  const int64_t row_stride = space.rows[0].strides[slot];
  const bool axis_is_a_quad = layout.lanes == kAlong && space.positions[0].size == 4;
  return space.rows[0].size > layout.rows_per_quad() && row_stride > 0 &&
         row_stride < space.positions[axis_is_a_quad ? 1 : 0].strides[slot];
}

}  // namespace vknorm
