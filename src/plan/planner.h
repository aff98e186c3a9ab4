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

/// A quantization that no team can do in the same pass is planned in two parts. without_quantization gives
/// the first problem, whose result goes to scratch in f32, and plan_quantization adds the passes that
/// quantize it.
Problem without_quantization(const Problem& problem);
Status plan_quantization(const DeviceProfile& profile, const Problem& problem, int64_t block,
                         bool batch_invariant, Plan& plan);

}  // namespace vknorm
