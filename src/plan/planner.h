// Pure functions from a problem and a device profile to a plan. A problem is supported exactly if they
// succeed. The problem must not be empty.
#pragma once

#include "plan/common/pass.h"
#include "program/program.h"
#include "vknorm/profile.h"
#include "vknorm/status.h"

namespace vknorm {

Status plan_rows(const DeviceProfile& profile, const Problem& problem, const RowProgram& program, Plan& plan);

Status plan_hadamard(const DeviceProfile& profile, const Problem& problem, const HadamardSpec& spec,
                     Plan& plan);

/// The same with its result in scratch, in f32, from where plan_quantization adds the passes that finish it.
Problem without_quantization(const Problem& problem);
Status plan_quantization(const DeviceProfile& profile, const Problem& problem, int64_t block,
                         bool batch_invariant, Plan& plan);

}  // namespace vknorm
