#pragma once

#include "base/internal_api.h"
#include "vknorm/host.h"

namespace vknorm {

/// The operands that `run` would pass, each in a buffer of its own with a made-up handle, and no scratch.
/// It reads only the types and shapes of `call`.
VKNORM_INTERNAL_API Result<Operands> describe(const Layer& layer, const HostCall& call);

}  // namespace vknorm
