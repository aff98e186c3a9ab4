#include "ncnn/fusion/space.h"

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

Result<Space::Numbering> Space::renumber(Numbering from, const Dims& sizes, const Dims& strides) {
  const Dims places = dense_tensor(DType::f32, sizes).strides;
  for (const int64_t place : places) {
    if (!cut(from, place))
      return unsupported("the axes of a blob of ", to_string(sizes), " cut across another's");
  }
  std::vector<int64_t> result = strides_[from];
  for (int64_t& step : result) {
    int axis = 0;
    while (axis + 1 < sizes.rank() && (step < places[axis] || sizes[axis] == 1)) ++axis;
    step = step / places[axis] * strides[axis];
  }
  strides_.push_back(std::move(result));
  return strides_.size() - 1;
}

}  // namespace vknorm::plugin
