// An f32 tensor of the problem's shape at the start of scratch, for what one pass hands to the next.
#pragma once

#include <cstdint>

#include "base/sizes.h"
#include "program/program.h"

namespace vknorm {

inline constexpr OperandUse kScratchRead = {.name = "scratch", .role = Role::input};
inline constexpr OperandUse kScratchWritten = {.name = "scratch", .role = Role::output};

/// Packed as the input is, but never along the last axis.
inline View scratch_view(const Problem& problem) {
  const Dims& shape = problem.shape;
  View view{};
  view.packed_axis = problem.views[shader::kInput].packed_axis;
  if (view.packed_axis == shape.rank() - 1) view.packed_axis = -1;
  int64_t span = view.packed_axis < 0 ? 1 : 4;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    view.strides[static_cast<size_t>(axis)] = span;
    span *= axis == view.packed_axis ? shape[axis] / 4 : shape[axis];
  }
  const auto first = static_cast<int64_t>(problem.scratch.offset / 4);
  view.storage = {&kScratchWritten, DType::f32,        problem.scratch.handle, first,
                  first + span - 1, (first + span) * 4};
  return view;
}

/// With room for more scratch to follow.
inline uint64_t scratch_view_bytes(const Problem& problem) {
  return static_cast<uint64_t>(round_up(element_count(problem.shape) * 4, 16));
}

}  // namespace vknorm
