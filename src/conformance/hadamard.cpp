// The reference for the Hadamard transform. Its matrices are built from their definitions in
// docs/operators.md.
#include <array>
#include <cmath>
#include <span>
#include <string_view>

#include "conformance/reference.h"

namespace vknorm::conformance {
namespace {

using Matrix = std::vector<std::vector<int>>;

template <typename Entry>
Matrix tabulate(size_t size, const Entry& entry) {
  Matrix matrix(size, std::vector<int>(size));
  for (size_t row = 0; row < size; ++row) {
    for (size_t column = 0; column < size; ++column) matrix[row][column] = entry(row, column);
  }
  return matrix;
}

/// Row i is `first_row` rotated right by i.
Matrix circulant(std::string_view first_row) {
  const size_t size = first_row.size();
  return tabulate(size, [&](size_t row, size_t column) {
    const char sign = first_row[(column + size - row) % size];
    return static_cast<int>(sign == '+') - static_cast<int>(sign == '-');
  });
}

Matrix bordered(Matrix core, int corner, int above, int left) {
  core.insert(core.begin(), std::vector<int>(core.size(), above));
  for (std::vector<int>& row : core) row.insert(row.begin(), left);
  core[0][0] = corner;
  return core;
}

Matrix kronecker(const Matrix& slow, const Matrix& fast) {
  const size_t size = fast.size();
  return tabulate(slow.size() * size, [&](size_t row, size_t column) {
    return slow[row / size][column / size] * fast[row % size][column % size];
  });
}

Matrix plus(const Matrix& a, const Matrix& b) {
  return tabulate(a.size(), [&](size_t row, size_t column) { return a[row][column] + b[row][column]; });
}

/// [A B C D; -B A -D C; -C D A -B; -D -C B A], of the circulants with these first rows.
Matrix williamson(const std::array<std::string_view, 4>& first_rows) {
  const Matrix signs = {{1, 1, 1, 1}, {-1, 1, -1, 1}, {-1, 1, 1, -1}, {-1, -1, 1, 1}};
  std::array<Matrix, 4> blocks;
  std::transform(first_rows.begin(), first_rows.end(), blocks.begin(), circulant);
  const size_t size = first_rows[0].size();
  return tabulate(4 * size, [&](size_t row, size_t column) {
    const Matrix& block = blocks[(row / size) ^ (column / size)];
    return signs[row / size][column / size] * block[row % size][column % size];
  });
}

void sylvester_transform(std::span<double> values) {
  if (values.size() < 2) return;
  const size_t half = values.size() / 2;
  for (size_t index = 0; index < half; ++index) {
    const double low = values[index];
    const double high = values[half + index];
    values[index] = low + high;
    values[half + index] = low - high;
  }
  sylvester_transform(values.first(half));
  sylvester_transform(values.last(half));
}

/// For the order 1, 12, 20, 28 or 40.
Matrix hadamard_matrix(int order) {
  const Matrix sylvester = {{1, 1}, {1, -1}};
  switch (order) {
    case 12:
      return plus(kronecker(bordered(circulant("0+--+"), 0, 1, 1), sylvester),
                  kronecker(circulant("+00000"), {{1, -1}, {-1, -1}}));
    case 20:
      return williamson({"+----", "+----", "++--+", "+-++-"});
    case 28:
      return williamson({"+------", "++----+", "+-+--+-", "+--++--"});
    case 40:
      return kronecker(sylvester, bordered(circulant("+-++----+-+-++++--+"), 1, -1, 1));
    default:
      return {{1}};
  }
}

}  // namespace

void transform_blocks(const Operation& fwht, size_t block, Values& values) {
  const Matrix matrix = hadamard_matrix(fwht.order);
  const size_t order = matrix.size();
  const size_t part_size = block / order;
  const double scale = fwht.scale ? *fwht.scale : 1 / std::sqrt(static_cast<double>(block));
  Values column(order);
  for (size_t start = 0; start < values.size(); start += block) {
    // A block is `order` parts. Sylvester's matrix acts within each part, and `matrix` across the parts.
    const std::span parts = std::span(values).subspan(start, block);
    for (size_t part = 0; part < order; ++part)
      sylvester_transform(parts.subspan(part * part_size, part_size));
    for (size_t index = 0; index < part_size; ++index) {
      for (size_t part = 0; part < order; ++part) column[part] = parts[part * part_size + index];
      for (size_t row = 0; row < order; ++row) {
        double sum = 0;
        for (size_t part = 0; part < order; ++part)
          sum += (fwht.inverse ? matrix[part][row] : matrix[row][part]) * column[part];
        parts[row * part_size + index] = scale * sum;
      }
    }
  }
}

}  // namespace vknorm::conformance
