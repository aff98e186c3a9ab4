#include "conformance/last_axis.h"

#include <cmath>
#include <span>

namespace vknorm::conformance {

void embed_positions(size_t width, bool interleaved, bool wide, const TableEntry& cos, const TableEntry& sin,
                     Values& values) {
  for (size_t row = 0; row < values.size(); row += width) {
    for (size_t pair = 0; pair < width / 2; ++pair) {
      double& a = values[row + (interleaved ? 2 * pair : pair)];
      double& b = values[row + (interleaved ? 2 * pair + 1 : pair + width / 2)];
      const size_t of_b = wide ? pair + width / 2 : pair;
      const double turned_a = a * cos(row, pair) - b * sin(row, pair);
      b = a * sin(row, of_b) + b * cos(row, of_b);
      a = turned_a;
    }
  }
}

void transform_blocks(const Matrix& slow, size_t block, std::optional<double> scale, Values& values) {
  for (size_t start = 0; start < values.size(); start += block) {
    hadamard_transform(slow, scale.value_or(1 / std::sqrt(static_cast<double>(block))),
                       std::span(values).subspan(start, block));
  }
}

Values quantize_blocks(size_t block, Values& values) {
  Values scales;
  for (size_t start = 0; start < values.size(); start += block) {
    const std::span part = std::span(values).subspan(start, block);
    double largest = 0;
    for (const double value : part) {
      if (std::isnan(value) || std::abs(value) > largest) largest = std::abs(value);
    }
    scales.push_back(largest / 127);
    for (double& value : part) value = largest == 0 ? 0 : (std::isinf(largest) ? NAN : value / scales.back());
  }
  return scales;
}

}  // namespace vknorm::conformance
