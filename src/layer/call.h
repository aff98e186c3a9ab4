// From an operation and the tensors of one call to its plan, with every check on the way.
#pragma once

#include <array>
#include <optional>

#include "layer/operation.h"
#include "plan/common/pass.h"

namespace vknorm {

/// For the operands with ShapeRule::weights, in the table's order.
using LoadedWeights = std::array<std::optional<Tensor>, 2>;

Status check_parameters(const Operation& operation);

/// These are Layer's.
Result<Dims> statistics_shape(const Operation& operation, const Dims& input);
Result<Dims> scales_shape(const Operation& operation, const Dims& input);

/// `problem` and `plan` are fresh, but for what `problem` asks of the planner.
Status plan_call(const Operation& operation, const LoadedWeights& loaded, const DeviceProfile& profile,
                 const Operands& operands, Problem& problem, Plan& plan);

}  // namespace vknorm
