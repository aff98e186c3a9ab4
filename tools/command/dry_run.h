#pragma once

#include <cstdint>
#include <functional>

#include "conformance/operation.h"
#include "plan/kernel.h"
#include "vknorm/host.h"

namespace vknorm::command {

/// Shows `visit` each dispatch that the call would record, without buffers or pipelines, and returns the
/// bytes of scratch that it would need.
Result<uint64_t> dry_run(const DeviceProfile& profile, const conformance::Operation& operation,
                         const HostCall& call, const std::function<void(const Dispatch&)>& visit);

}  // namespace vknorm::command
