// Checks a call's tensors one by one, and describes each as a view along the input's axes.
#pragma once

#include <array>
#include <cstddef>

#include "program/program.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm {

/// For each axis of a tensor, the axis of the input that it runs along, or -1 where it is broadcast.
using AxisMap = std::array<int, kMaxRank>;

/// The tensor's axes are the input's from `first` on.
AxisMap axes_from(int first);

/// What the shape rules come to for one operation and one input.
struct Shapes {
  int first_weight_axis = 0;
  int end_weight_axis = 0;
  Dims statistics;
  AxisMap statistics_axes = axes_from(0);
  Dims scales;
  bool allows_wide_pairs = false;
};

/// Fails for a rank or size past the limits, or a negative size.
Status check_shape(const char* role, const Dims& shape);

/// Checks the tensor's shape, type, strides and memory, and gives it the problem's next slot.
Status add_view(const OperandUse& kind, const Tensor& tensor, const Shapes& shapes, Problem& problem);

}  // namespace vknorm
