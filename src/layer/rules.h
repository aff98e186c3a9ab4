// What differs between the families of operators: over rows, over channels, and transforms.
#pragma once

#include <cmath>

#include "layer/operators.h"
#include "layer/views.h"
#include "plan/common/pass.h"

namespace vknorm {

struct Rules {
  Status (*check)(const Operation& operation);

  /// Finds the shapes of the operands, and the axes of the reduction.
  Status (*interpret)(const Operation& operation, const Dims& input, Shapes& shapes, RowProgram& program);

  /// `program` has the operands' steps by now. An empty tensor gets no passes.
  Status (*plan)(const DeviceProfile& profile, const Operation& operation, const Problem& problem,
                 RowProgram& program, Plan& plan);
};

extern const Rules kRowRules;
extern const Rules kChannelRules;
extern const Rules kTransformRules;

inline float orthonormal_scale(int64_t size) {
  return static_cast<float>(1 / std::sqrt(static_cast<double>(size)));
}

}  // namespace vknorm
