// Checks a call's tensors one by one, and describes each as a view along the input's axes.
#pragma once

#include <array>
#include <cstddef>

#include "plan/problem.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm {

/// For each axis of a tensor, the axis of the input that it runs along, or -1 where it is broadcast.
using AxisMap = std::array<int, kMaxRank>;

/// The tensor's axes are the input's from `first` on.
AxisMap axes_from(int first);

/// Fails for a rank or size past the limits, or a negative size.
Status check_shape(const char* role, const Dims& shape);

/// Checks the tensor's type, strides and memory. Its shape must already be known to fit the map.
Status make_view(const char* role, const Tensor& tensor, const AxisMap& map, View& view);

/// For a tensor that must have the input's shape.
Status make_full_view(size_t operand, const Tensor& tensor, Problem& problem);

/// For a tensor that spans the input's axes [first, end), in their shape or flattened.
Status make_weight_view(const char* role, const Tensor& tensor, int first, int end, const Dims& input_shape,
                        View& view);

/// For a tensor that NumPy would broadcast to the input's shape.
Status make_broadcast_view(size_t operand, const Tensor& tensor, Problem& problem);

}  // namespace vknorm
