#pragma once

#include <vector>

#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::plugin {

/// The elements of a fusion's blobs, which a Permute or Reshape only numbers differently.
///
/// They form a grid, whose axes are cut finer whenever a numbering needs that. Every numbering is then
/// linear: it has an offset, and a stride for each of those axes. Axis 0 is the batch.
class Space {
 public:
  /// An index into the numberings.
  using Numbering = size_t;

  /// In row-major order, within a batch item.
  static constexpr Numbering kFirst = 0;

  Space(int64_t batch, int64_t elements) : sizes_{batch, elements}, strides_{{0, 1}} {}

  /// Takes each number of `from` as a row-major index into `sizes`, and weighs its coordinates by `strides`.
  /// `offset` is added to that. It fails if they cut across the grid, as a blob of 6x4 does that is permuted
  /// after being seen as 4x6.
  Result<Numbering> renumber(Numbering from, const Dims& sizes, const Dims& strides, int64_t offset = 0);

  size_t axis_count() const { return sizes_.size(); }
  int64_t size(size_t axis) const { return sizes_[axis]; }
  int64_t stride(Numbering numbering, size_t axis) const { return strides_[numbering][axis]; }
  int64_t offset(Numbering numbering) const { return offsets_[numbering]; }

 private:
  /// Sees to it that no axis runs across a multiple of `place` in that numbering.
  bool cut(Numbering numbering, int64_t place);

  std::vector<int64_t> sizes_;
  std::vector<std::vector<int64_t>> strides_;
  std::vector<int64_t> offsets_ = {0};
};

}  // namespace vknorm::plugin
