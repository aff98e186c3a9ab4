// The problem as the shaders see it: rows by positions, each numbered over a few axes (addressing.glsl).
#pragma once

#include <array>
#include <cstdint>

#include "program/program.h"
#include "vknorm/status.h"

namespace vknorm {

struct Axis {
  int64_t size;
  PerSlot<int64_t> strides;
};

/// Axes, fastest first.
class AxisList {
 public:
  explicit AxisList(const Problem& problem) : problem_(problem) {}

  /// Adds a part of the problem's axis. An index along it is thought of as a number with digits, and the part
  /// is the digits from place value `from` up to `to`. So 1 and 8 give the position within blocks of 8. The
  /// part becomes two axes if it goes past a pack of four; it must not cut a pack anywhere else.
  void add(int axis, int64_t from, int64_t to);
  void add(int axis) { add(axis, 1, problem_.shape[axis]); }
  void add(const Axis& axis) { axes_[count_++] = axis; }

  void drop_last() { --count_; }

  /// Puts the axes from `first` on in the order of that operand's strides, so that it is visited as it lies.
  void sort_by(size_t slot, size_t first = 0);

  /// Puts them in the order of the lesser of their strides in input and output, so that neighbouring threads
  /// touch neighbouring memory in both. Of the two tensors' fastest axes a pack of four comes first, since
  /// that becomes a quad, and otherwise the output's.
  void sort_by_both(size_t first = 0);

  /// If input and output have different fastest axes, and neither is a pack, cuts the input's into fours.
  /// Threads then load quads along it, and their stores are adjacent in the output.
  void cut_quads_from_input();

  /// Whether some axis is the fastest of both input and output.
  bool has_common_fastest() const;

  /// For tensors that exceed a binding and differ in their order of axes. Each step along the last axis then
  /// takes dispatches of its own, so this moves the output's slowest axis to the end if that is the shorter
  /// one.
  void end_with_outputs_slowest();

  /// From `first` on, drops axes of size 1 and joins neighbours that every operand steps through evenly.
  /// One axis always remains, so that a single row runs the same kernel as many.
  void simplify(size_t first = 0);

  /// Whether simplify would join them.
  bool continues(const Axis& faster, const Axis& slower) const;

  size_t count() const { return count_; }
  const Axis& operator[](size_t index) const { return axes_[index]; }

 private:
  template <typename Key>
  void sort(size_t first, const Key& key_of);

  const Problem& problem_;
  // Packing can double an axis, and blocks and passes cut the last one up further.
  std::array<Axis, 2 * kMaxRank + 4> axes_;
  size_t count_ = 0;
};

/// Numbers an index space's rows or positions. Axes past `count` have size 1.
template <size_t kCapacity>
struct Axes {
  std::array<Axis, kCapacity> axes;
  size_t count;
  int64_t size;  ///< The product of the axes' sizes.

  const Axis& operator[](size_t index) const { return axes[index]; }
};

struct IndexSpace {
  Axes<shader::kMaxOuterAxes> rows;
  Axes<shader::kMaxInnerAxes> positions;
  size_t slots;
  PerSlot<Storage> storage;
  PerSlot<int64_t> origins;  ///< The element at row 0, position 0.
  bool is_part;              ///< It covers only part of the tensors, so binding them whole may be too much.

  /// For groups that begin or end in the middle of a pack of four channels. The channel is then first_channel
  /// + (row axis 0) * group_channels + (position axis 0). It has a stride of 1, and the operand's gap is
  /// added once for every four channels, to jump to the next pack.
  PerSlot<int64_t> pack_gaps;
  int64_t first_channel;
  int64_t group_channels;

  /// The elements of one channel in a channel norm, or of a softmax's row; otherwise 0. It changes with a
  /// model's input, so there are general kernels that do not depend on it.
  int64_t channel_length;
  bool channels_run_fastest;  ///< Then position axis 0 keeps its size when the channel length changes.

  size_t leading_slot;     ///< See Problem::leading_slot.
  const Borders* borders;  ///< See Problem::borders.
  bool general;            ///< See Problem::general.
  bool spares_scratch;     ///< See Problem::spares_scratch.

  bool size_varies() const { return channel_length > 1; }
  int64_t input_kib() const {
    return rows.size * positions.size / 1024 * element_bytes(storage[shader::kInput].type);
  }
  bool has(size_t slot) const { return storage[slot].kind != nullptr; }

  /// Whether some slot has this Role or ShapeRule, and satisfies `holds`.
  template <typename Property, typename Predicate = bool (*)(size_t)>
  bool any(
      Property property, Predicate holds = [](size_t) { return true; }) const {
    for (size_t slot = shader::kFirstFreeSlot; slot < slots; ++slot) {
      if (storage[slot].has(property) && holds(slot)) return true;
    }
    return false;
  }

  /// Whether the operand's address is position * its first stride.
  bool is_linear(size_t slot) const;

  /// Whether neighbouring rows of the input are closer than neighbouring positions.
  bool rows_are_adjacent() const;
};

/// Fails if the layouts are too irregular, or the rows too many, for the shaders to number.
Status make_index_space(const Problem& problem, const AxisList& rows, const AxisList& positions,
                        IndexSpace& space);

}  // namespace vknorm
