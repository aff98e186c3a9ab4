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

}  // namespace vknorm
