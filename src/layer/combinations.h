// The operands and parameters that make sense only together, or only apart.
#pragma once

#include "layer/operation.h"

namespace vknorm {

/// Each operand applies to the operator.
Status check_combination(const Operation& operation, const Operands& operands);

}  // namespace vknorm
