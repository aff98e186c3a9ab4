// ncnn has no Hadamard layer to delegate to, so nets on the CPU get this one.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

#include "plan/hadamard/order_matrix.h"
#include "vknorm/layers.h"

namespace vknorm::plugin {

class CpuFwht {
 public:
  /// The parameters must be valid for rows of `width`. `signs` is empty or as long as a row.
  CpuFwht(const FwhtParams& params, size_t width, std::span<const float> signs)
      : order_(static_cast<size_t>(params.order)),
        block_(params.block != 0 ? static_cast<size_t>(params.block) : width),
        inverse_(params.inverse),
        scale_(params.scale.value_or(static_cast<float>(1 / std::sqrt(static_cast<double>(block_))))),
        signs_(signs) {
    if (order_ > 1) expand(order_matrix(params.order, inverse_));
  }

  /// Transforms one row in place.
  void operator()(std::span<float> row) const {
    if (!inverse_) std::ranges::transform(signs_, row, row.begin(), std::multiplies());
    butterflies(row, block_ / order_);
    for (size_t start = 0; order_ > 1 && start < row.size(); start += block_) {
      multiply_by_order_matrix(row.subspan(start, block_));
    }
    for (float& value : row) value *= scale_;
    if (inverse_) std::ranges::transform(signs_, row, row.begin(), std::multiplies());
  }

 private:
  static constexpr size_t kMaxOrder = 40;

  /// Sylvester's transform of each run of `size` values.
  static void butterflies(std::span<float> values, size_t size) {
    for (size_t half = 1; half < size; half *= 2) {
      for (size_t start = 0; start < values.size(); start += 2 * half) {
        for (size_t low = start; low < start + half; ++low) {
          const float high = values[low + half];
          values[low + half] = values[low] - high;
          values[low] += high;
        }
      }
    }
  }

  void expand(const OrderMatrix& factor) {
    const auto size = static_cast<size_t>(factor.size);
    for (size_t row = 0; row < order_; ++row) {
      for (size_t column = 0; column < order_; ++column) {
        const bool negative = ((factor.columns[column % size] >> (row % size)) & 1U) != 0;
        const bool in_negated_quarter = row >= size && column >= size;
        matrix_.push_back(negative != in_negated_quarter ? -1 : 1);
      }
    }
  }

  void multiply_by_order_matrix(std::span<float> block) const {
    const size_t stride = block_ / order_;
    std::array<float, kMaxOrder> column{};
    for (size_t start = 0; start < stride; ++start) {
      for (size_t part = 0; part < order_; ++part) column[part] = block[start + part * stride];
      for (size_t part = 0; part < order_; ++part) {
        const float* entries = &matrix_[part * order_];
        block[start + part * stride] = std::inner_product(entries, entries + order_, column.begin(), 0.0F);
      }
    }
  }

  size_t order_;
  size_t block_;
  bool inverse_;
  float scale_;
  std::span<const float> signs_;
  std::vector<float> matrix_;  ///< Of the order, row-major; transposed for the inverse.
};

}  // namespace vknorm::plugin
