#include "ncnn/fusion/space.h"

#include <algorithm>

#include "base/errors.h"

namespace vknorm::plugin {

bool Space::cut(Numbering numbering, int64_t place) {
  for (size_t axis = 1; axis < sizes_.size(); ++axis) {
    const int64_t step = strides_[numbering][axis];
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

Result<Space::Numbering> Space::renumber(Numbering from, const Dims& sizes, const Dims& strides,
                                         int64_t offset) {
  const Dims places = dense_tensor(DType::f32, sizes).strides;
  bool fits = std::ranges::all_of(places, [&](int64_t place) { return cut(from, place); });
  Dims highest;  // The coordinates that are reached. One that passed its size would carry into the next.
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    highest.push_back(offsets_[from] / places[axis] % sizes[axis]);
    offset += highest[axis] * strides[axis];
  }
  std::vector<int64_t> result = strides_[from];
  for (size_t own = 0; own < result.size(); ++own) {
    int64_t& step = result[own];
    int axis = 0;
    while (axis + 1 < sizes.rank() && (step < places[axis] || sizes[axis] == 1)) ++axis;
    highest[axis] += step / places[axis] * (sizes_[own] - 1);
    fits &= sizes_[own] == 1 || (step % places[axis] == 0 && highest[axis] < sizes[axis]);
    step = step / places[axis] * strides[axis];
  }
  if (!fits) return unsupported("the axes of a blob of ", to_string(sizes), " cut across another's");
  strides_.push_back(std::move(result));
  offsets_.push_back(offset);
  return strides_.size() - 1;
}

}  // namespace vknorm::plugin
