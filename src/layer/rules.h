// The stages of plan_call, in the order in which it runs them. norms.cpp has those of the norms and softmax,
// and fwht.cpp those of the Hadamard transform.
#pragma once

#include <cmath>

#include "layer/call.h"
#include "layer/operators.h"

namespace vknorm {

/// These check the parameters alone, before any tensor is known.
Status check_norm(const Operation& operation);
Status check_transform(const Operation& operation);

/// Fails for a rank or size past the limits, or a negative size. `role` names the tensor in the message.
Status check_shape(const char* role, const Dims& shape);

/// For each axis of a tensor, the axis of the input that it runs along, or -1 where it is broadcast.
using AxisMap = std::array<int, kMaxRank>;

/// The map of a tensor whose axes are the input's from `first` on.
AxisMap axes_from(int first);

/// The shapes that the operands must have, for one operation and one input.
struct Shapes {
  int first_weight_axis = 0;  ///< Weights span the input's axes from this one
  int end_weight_axis = 0;    ///< up to, but without, this one.
  Dims statistics;
  AxisMap statistics_axes = axes_from(0);
  Dims scales;
  bool allows_wide_pairs = false;  ///< The rotary tables may have an entry for each element, not each pair.
};

/// Checks the input's shape against the operation. Fills in `shapes`, and the axes that `program` reduces.
Status find_axes(const Operation& operation, const Dims& input, Shapes& shapes, RowProgram& program);

/// Checks the tensor's shape, type, strides and memory, and puts its view in the problem's next slot.
Status add_view(const OperandUse& kind, const Tensor& tensor, const Shapes& shapes, Problem& problem);

/// These add the operation's parameters to `program`, which has its steps by now, and call the planner. An
/// empty tensor gets no passes.
Status plan_norm(const DeviceProfile& profile, const Operation& operation, const Problem& problem,
                 RowProgram& program, Plan& plan);
Status plan_transform(const DeviceProfile& profile, const Operation& operation, const Problem& problem,
                      RowProgram& program, Plan& plan);

/// Fails if a written tensor, or the first `scratch_bytes` of scratch, may share a byte with itself or
/// with another operand, unless it is exactly in place. A tensor without a handle overlaps no other.
Status check_overlaps(const Problem& problem, const Program& program, uint64_t scratch_bytes);

inline float orthonormal_scale(int64_t size) {
  return static_cast<float>(1 / std::sqrt(static_cast<double>(size)));
}

}  // namespace vknorm
