// ncnn has no Hadamard layer to delegate to, so nets on the CPU get this one.
#pragma once

#include <span>
#include <vector>

#include "vknorm/layers.h"

namespace vknorm::plugin {

class CpuFwht {
 public:
  /// The parameters must be valid for rows of `width`. `signs` is empty or as long as a row.
  CpuFwht(const FwhtParams& params, size_t width, std::span<const float> signs);

  /// Transforms one row in place.
  void operator()(std::span<float> row) const;

 private:
  void multiply_by_signs(std::span<float> row) const;
  void multiply_by_order_matrix(std::span<float> block) const;

  size_t order_;
  size_t block_;
  bool inverse_;
  float scale_;
  std::span<const float> signs_;
  std::vector<float> matrix_;  ///< Of the order, row-major; transposed for the inverse.
};

}  // namespace vknorm::plugin
