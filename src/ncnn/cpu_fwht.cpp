#include "ncnn/cpu_fwht.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "plan/order_matrix.h"

namespace vknorm::plugin {
namespace {

constexpr size_t kMaxOrder = 40;

/// Sylvester's transform of each run of `size` values.
void butterflies(std::span<float> values, size_t size) {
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

std::vector<float> dense_matrix(size_t order, bool transposed) {
  if (order == 1) return {1};
  const OrderMatrix& factor = order_matrix(static_cast<int>(order), transposed);
  const auto size = static_cast<size_t>(factor.size);
  std::vector<float> matrix;
  for (size_t row = 0; row < order; ++row) {
    for (size_t column = 0; column < order; ++column) {
      const bool negative = ((factor.columns[column % size] >> (row % size)) & 1U) != 0;
      const bool in_negated_quarter = row >= size && column >= size;
      matrix.push_back(negative != in_negated_quarter ? -1 : 1);
    }
  }
  return matrix;
}

}  // namespace

CpuFwht::CpuFwht(const FwhtParams& params, size_t width, std::span<const float> signs)
    : order_(static_cast<size_t>(params.order)),
      block_(params.block != 0 ? static_cast<size_t>(params.block) : width),
      inverse_(params.inverse),
      scale_(params.scale.value_or(static_cast<float>(1 / std::sqrt(static_cast<double>(block_))))),
      signs_(signs),
      matrix_(dense_matrix(order_, inverse_)) {}

void CpuFwht::operator()(std::span<float> row) const {
  if (!inverse_) multiply_by_signs(row);
  butterflies(row, block_ / order_);
  for (size_t start = 0; order_ > 1 && start < row.size(); start += block_) {
    multiply_by_order_matrix(row.subspan(start, block_));
  }
  for (float& value : row) value *= scale_;
  if (inverse_) multiply_by_signs(row);
}

void CpuFwht::multiply_by_signs(std::span<float> row) const {
  std::transform(signs_.begin(), signs_.end(), row.begin(), row.begin(), std::multiplies());
}

void CpuFwht::multiply_by_order_matrix(std::span<float> block) const {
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

}  // namespace vknorm::plugin
