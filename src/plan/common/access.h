// How wide an access each operand's layout allows.
#pragma once

#include <cstdint>

#include "plan/common/index_space.h"

namespace vknorm {

/// How a kernel cuts rows into quads.
struct QuadLayout {
  uint32_t lanes = shader::kAlong;
  bool paired = false;
  int64_t peel = 0;  ///< Quads start where the input's address is a multiple of this; 0 for the row's start.
  bool staged = false;  ///< Input and output move as runs of four dense rows (staging.glsl).

  /// The positions in a quad, or in a pair of them.
  int64_t unit_positions() const { return int64_t{lanes == shader::kAlong ? 4 : 1} << (paired ? 1 : 0); }
  int64_t rows_per_quad() const { return lanes == shader::kAcross ? 4 : 1; }
};

/// One of shader::kAbsent to shader::kStrided.
uint32_t choose_access(const IndexSpace& space, size_t slot, const QuadLayout& layout);

/// Whether input and output both move a whole quad, or pair, at a time.
bool moves_whole_units(const IndexSpace& space, const QuadLayout& layout);

/// Whether input and output are aligned rows without gaps, and all else is the same for every row.
bool can_be_staged(const IndexSpace& space);

/// Whether a quad can be one position of four rows.
bool lanes_can_be_rows(const IndexSpace& space);

/// Whether the next row is nearer in memory than a row's next quad, so that neighbouring threads had better
/// take different rows.
bool rows_lie_side_by_side(const IndexSpace& space, const QuadLayout& layout);

}  // namespace vknorm
