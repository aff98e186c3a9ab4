// How Permutes, Reshapes, Slices, Tiles and packing all become strides.
//
// A call computes a grid of elements. For each blob that takes part, an *index map* says which of the blob's
// elements goes with each point of the grid: offset + the sum of coordinate * stride. The grid starts as one
// axis, and is cut into more wherever a map would not be linear otherwise.
//
// Take a result of 3x4 that is the transpose of an input of 4x3. The grid starts as [12], on which the
// result's map has the stride 1. To write the input's map, the grid is cut into [3, 4]. The result's strides
// are then (4, 1), and the input's (1, 3).
#pragma once

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "vknorm/tensor.h"

namespace vknorm::plugin {

/// Names one of a Space's maps.
using IndexMap = size_t;

/// The grid and its maps. Axis 0 is the batch.
class Space {
 public:
  /// The map of what the call computes: its elements in row-major order, within a batch item.
  static constexpr IndexMap kRowMajor = 0;

  Space(int64_t batch, int64_t elements) : sizes_{batch, elements}, strides_{{0, 1}} {}

  /// Adds a map. It splits each index of `from` into row-major coordinates within `sizes`, and gives `offset`
  /// + the sum of coordinate * stride. It fails if no cut of the grid makes that linear, as for a blob of 6x4
  /// that is reshaped to 4x6 and then transposed.
  Result<IndexMap> derive(IndexMap from, const Dims& sizes, const Dims& strides, int64_t offset = 0) {
    // What a step along each axis adds to an index.
    const Dims places = dense_tensor(DType::f32, sizes).strides;
    bool is_linear = std::ranges::all_of(places, [&](int64_t place) { return cut(from, place); });
    Dims highest;  // The largest coordinates that the grid reaches. One past its size would carry into the
                   // next.
    for (int axis = 0; axis < sizes.rank(); ++axis) {
      highest.push_back(offsets_[from] / places[axis] % sizes[axis]);
      offset += highest[axis] * strides[axis];
    }
    // Each axis of the grid now moves along one axis of `sizes`.
    std::vector<int64_t> result = strides_[from];
    for (size_t own = 0; own < result.size(); ++own) {
      int64_t& step = result[own];
      int axis = 0;
      while (axis + 1 < sizes.rank() && (step < places[axis] || sizes[axis] == 1)) ++axis;
      highest[axis] += step / places[axis] * (sizes_[own] - 1);
      is_linear &= sizes_[own] == 1 || (step % places[axis] == 0 && highest[axis] < sizes[axis]);
      step = step / places[axis] * strides[axis];
    }
    if (!is_linear) return unsupported("the axes of a blob of ", to_string(sizes), " cut across another's");
    strides_.push_back(std::move(result));
    offsets_.push_back(offset);
    return strides_.size() - 1;
  }

  size_t axis_count() const { return sizes_.size(); }
  int64_t size(size_t axis) const { return sizes_[axis]; }
  int64_t stride(IndexMap map, size_t axis) const { return strides_[map][axis]; }
  int64_t offset(IndexMap map) const { return offsets_[map]; }

 private:
  /// Cuts in two the axis along which that map's indices pass a multiple of `place`. False if it cannot be
  /// cut there.
  bool cut(IndexMap map, int64_t place) {
    for (size_t axis = 1; axis < sizes_.size(); ++axis) {
      const int64_t step = strides_[map][axis];
      if (step == 0 || step >= place || step * sizes_[axis] <= place) continue;
      const int64_t faster = place / step;
      if (place % step != 0 || sizes_[axis] % faster != 0) return false;
      sizes_.push_back(sizes_[axis] / faster);
      sizes_[axis] = faster;
      for (std::vector<int64_t>& strides : strides_) strides.push_back(strides[axis] * faster);
      break;
    }
    return true;
  }

  std::vector<int64_t> sizes_;
  std::vector<std::vector<int64_t>> strides_;  ///< By map, and then by axis.
  std::vector<int64_t> offsets_ = {0};
};

}  // namespace vknorm::plugin
