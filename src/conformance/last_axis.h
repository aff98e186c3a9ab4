// The reference's steps that mix elements along the last axis, on dense values.
#pragma once

#include <functional>
#include <optional>

#include "conformance/hadamard.h"
#include "conformance/reference.h"

namespace vknorm::conformance {

/// The entry of a table for the row that starts at `element`, at `index` of its own last axis.
using TableEntry = std::function<double(size_t element, size_t index)>;

/// `wide` tables have an entry for each element of a row of `width`, and the others one for each pair.
void embed_positions(size_t width, bool interleaved, bool wide, const TableEntry& cos, const TableEntry& sin,
                     Values& values);

void transform_blocks(const Matrix& slow, size_t block, std::optional<double> scale, Values& values);

/// Divides each block by its scale, without rounding, and returns the scales.
Values quantize_blocks(size_t block, Values& values);

}  // namespace vknorm::conformance
