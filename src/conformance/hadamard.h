#pragma once

#include <span>
#include <vector>

namespace vknorm::conformance {

using Matrix = std::vector<std::vector<int>>;

/// The matrix of order 1, 12, 20, 28 or 40 that FWHT uses, built from its definition.
Matrix hadamard_matrix(int order);

Matrix transposed(const Matrix& matrix);

/// Multiplies `values` by scale * (`slow` (x) Sylvester's matrix of the size that remains).
void hadamard_transform(const Matrix& slow, double scale, std::span<double> values);

}  // namespace vknorm::conformance
