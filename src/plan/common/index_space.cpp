#include "plan/common/index_space.h"

#include <algorithm>
#include <tuple>

#include "base/errors.h"

namespace vknorm {
namespace {

constexpr int64_t kMaxRows = (int64_t{1} << 31) - 1;
constexpr Axis kUnitAxis = {1, {}};

template <size_t kCapacity>
Status copy_axes(const AxisList& list, const char* kind, Axes<kCapacity>& axes) {
  if (list.count() > kCapacity) {
    return unsupported("the strides and broadcasts leave ", list.count(), " separate ", kind,
                       " axes, and at most ", kCapacity,
                       " are supported; use fewer broadcasts, gaps or permuted axes");
  }
  axes.count = std::max<size_t>(list.count(), 1);
  axes.size = 1;
  for (size_t index = 0; index < kCapacity; ++index) {
    axes.axes[index] = index < list.count() ? list[index] : kUnitAxis;
    axes.size *= axes[index].size;
  }
  return {};
}

}  // namespace

bool AxisList::continues(const Axis& faster, const Axis& slower) const {
  for (size_t slot = 0; slot < problem_.slots; ++slot) {
    if (slower.strides[slot] != faster.strides[slot] * faster.size) return false;
  }
  return true;
}

void AxisList::add(int axis, int64_t from, int64_t to) {
  const auto packs_it = [axis](const View& view) { return view.packed_axis == axis; };
  const bool spans_pack = from < 4 && to > 4 && std::ranges::any_of(problem_.used_views(), packs_it);
  const auto add_piece = [&](int64_t place, int64_t end) {
    Axis& piece = axes_[count_++];
    piece.size = end / place;
    for (size_t slot = 0; slot < problem_.slots; ++slot) {
      const View& view = problem_.views[slot];
      const int64_t stride = view.strides[static_cast<size_t>(axis)];
      const int64_t packed_stride = place < 4 ? place : place / 4 * stride;
      piece.strides[slot] = packs_it(view) ? packed_stride : place * stride;
    }
  };
  if (spans_pack) add_piece(from, 4);
  add_piece(spans_pack ? 4 : from, to);
}

template <typename Key>
void AxisList::sort(size_t first, const Key& key_of) {
  // Insertion sort: std::stable_sort would allocate.
  for (size_t next = first + 1; next < count_; ++next) {
    for (size_t at = next; at > first && key_of(axes_[at]) < key_of(axes_[at - 1]); --at)
      std::swap(axes_[at - 1], axes_[at]);
  }
}

void AxisList::sort_by(size_t slot, size_t first) {
  sort(first, [slot](const Axis& axis) { return axis.strides[slot]; });
}

void AxisList::sort_by_both(size_t first) {
  sort(first, [&](const Axis& axis) {
    const int64_t input = axis.strides[shader::kInput];
    const int64_t output = axis.strides[problem_.leading_slot];
    // A stride is 0 where the input is repeated.
    const int64_t lesser = input == 0 ? output : std::min(input, output);
    return lesser == 1 ? std::tuple(lesser, axis.size != 4, output) : std::tuple(lesser, false, input);
  });
}

void AxisList::cut_quads_from_input() {
  for (Axis& axis : std::span(axes_).first(count_)) {
    if (axis.strides[shader::kInput] != 1 || axis.size % 4 != 0 || axes_[0].size == 4 || has_common_fastest())
      continue;
    Axis& rest = axes_[count_++] = {axis.size / 4, axis.strides};
    for (size_t slot = 0; slot < problem_.slots; ++slot) rest.strides[slot] *= 4;
    axis.size = 4;
    return;
  }
}

bool AxisList::has_common_fastest() const {
  return std::ranges::any_of(std::span(axes_).first(count_), [](const Axis& axis) {
    return axis.size > 1 && axis.strides[shader::kInput] == 1 && axis.strides[shader::kOutput] <= 1;
  });
}

void AxisList::end_with_outputs_slowest() {
  const auto slowest = std::max_element(
      axes_.begin(), axes_.begin() + count_,
      [](const Axis& a, const Axis& b) { return a.strides[shader::kOutput] < b.strides[shader::kOutput]; });
  if (count_ > 0 && slowest->size < axes_[count_ - 1].size)
    std::rotate(slowest, slowest + 1, axes_.begin() + count_);
}

void AxisList::simplify(size_t first) {
  size_t kept = first;
  for (size_t index = first; index < count_; ++index) {
    const Axis& axis = axes_[index];
    if (axis.size == 1) continue;
    if (kept > first && continues(axes_[kept - 1], axis)) {
      axes_[kept - 1].size *= axis.size;
    } else {
      axes_[kept++] = axis;
    }
  }
  count_ = std::max(kept, std::min<size_t>(count_, 1));
}

bool IndexSpace::is_linear(size_t slot) const {
  if (pack_gaps[slot] != 0) return false;
  for (size_t index = 1; index < positions.count; ++index) {
    const Axis& faster = positions[index - 1];
    if (positions[index].strides[slot] != faster.strides[slot] * faster.size) return false;
  }
  return true;
}

bool IndexSpace::rows_are_adjacent() const {
  const int64_t row_stride = rows[0].strides[shader::kInput];
  return rows[0].size > 1 && row_stride > 0 && row_stride < positions[0].strides[shader::kInput];
}

Status make_index_space(const Problem& problem, const AxisList& rows, const AxisList& positions,
                        IndexSpace& space) {
  VKNORM_TRY(copy_axes(rows, "batch", space.rows));
  VKNORM_TRY(copy_axes(positions, "normalized or transformed", space.positions));
  if (space.rows.size > kMaxRows) {
    return unsupported("too large: ", space.rows.size, " rows or groups, and the limit is ", kMaxRows);
  }
  if (space.positions.size > kMaxGroupElements) {
    return unsupported("too large: ", space.positions.size,
                       " elements in one row or group, and the limit is ", kMaxGroupElements);
  }
  space.slots = problem.slots;
  for (size_t slot = 0; slot < space.slots; ++slot) {
    space.storage[slot] = problem.views[slot].storage;
    space.origins[slot] = space.storage[slot].first;
  }
  space.is_part = false;
  space.pack_gaps = {};
  space.first_channel = 0;
  space.group_channels = 1;
  space.channel_length = 0;
  space.leading_slot = problem.leading_slot;
  space.borders = problem.borders;
  space.general = problem.general;
  space.spares_scratch = problem.spares_scratch;
  space.channels_run_fastest = false;
  return {};
}

}  // namespace vknorm
