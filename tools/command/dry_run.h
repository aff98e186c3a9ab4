#pragma once

#include "conformance/operation.h"
#include "conformance/planning.h"
#include "vknorm/host.h"

namespace vknorm::command {

/// What the call would record, found without buffers or pipelines.
Result<conformance::Planned> dry_run(const DeviceProfile& profile, const conformance::Operation& operation,
                                     const HostCall& call);

}  // namespace vknorm::command
