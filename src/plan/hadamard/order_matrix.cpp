#include "plan/hadamard/order_matrix.h"

#include <string_view>

namespace vknorm {
namespace {

/// Of the matrix whose row i is `first_row` rotated right by i.
constexpr int circulant(std::string_view first_row, size_t row, size_t column) {
  const char entry = first_row[(column + first_row.size() - row) % first_row.size()];
  return entry == '0' ? 0 : (entry == '+' ? 1 : -1);
}

/// Paley's second construction, on the conference matrix of order 6.
constexpr int paley12(size_t row, size_t column) {
  const size_t i = row / 2;
  const size_t j = column / 2;
  if (i == j) return row % 2 == 0 && column % 2 == 0 ? 1 : -1;
  const int conference = i == 0 || j == 0 ? 1 : circulant("0+--+", i - 1, j - 1);
  return row % 2 == 1 && column % 2 == 1 ? -conference : conference;
}

/// [A B C D; -B A -D C; -C D A -B; -D -C B A].
constexpr int williamson(const std::array<std::string_view, 4>& blocks, size_t row, size_t column) {
  constexpr std::array<std::string_view, 4> kSigns = {"++++", "-+-+", "-++-", "--++"};
  const size_t size = blocks[0].size();
  const size_t i = row / size;
  const size_t j = column / size;
  return (kSigns[i][j] == '+' ? 1 : -1) * circulant(blocks[i ^ j], row % size, column % size);
}

constexpr int williamson20(size_t row, size_t column) {
  return williamson({"+----", "+----", "++--+", "+-++-"}, row, column);
}

constexpr int williamson28(size_t row, size_t column) {
  return williamson({"+------", "++----+", "+-+--+-", "+--++--"}, row, column);
}

/// Paley's first construction, which order 40 doubles.
constexpr int paley20(size_t row, size_t column) {
  if (column == 0) return 1;
  return row == 0 ? -1 : circulant("+-++----+-+-++++--+", row - 1, column - 1);
}

/// The matrix and its transpose.
constexpr std::array<OrderMatrix, 2> tabulate(size_t size, bool doubled, int (*entry)(size_t, size_t)) {
  const OrderMatrix blank = {static_cast<int>(size), doubled, {}};
  std::array<OrderMatrix, 2> both = {blank, blank};
  for (size_t row = 0; row < size; ++row) {
    for (size_t column = 0; column < size; ++column) {
      if (entry(row, column) > 0) continue;
      both[0].columns[column] |= 1U << row;
      both[1].columns[row] |= 1U << column;
    }
  }
  return both;
}

constexpr auto kOrder12 = tabulate(12, false, paley12);
constexpr auto kOrder20 = tabulate(20, false, williamson20);
constexpr auto kOrder28 = tabulate(28, false, williamson28);
constexpr auto kOrder40 = tabulate(20, true, paley20);

}  // namespace

const OrderMatrix& order_matrix(int order, bool transposed) {
  const size_t index = transposed ? 1 : 0;
  switch (order) {
    case 12:
      return kOrder12[index];
    case 20:
      return kOrder20[index];
    case 28:
      return kOrder28[index];
    default:
      return kOrder40[index];
  }
}

}  // namespace vknorm
