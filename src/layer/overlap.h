#pragma once

#include <cstdint>

#include "layer/call.h"
#include "vknorm/status.h"

namespace vknorm {

/// Fails if a written tensor, or the first `scratch_bytes` of scratch, may share a byte with itself or
/// with another operand, other than exactly in place. Tensors without a handle overlap no other.
Status check_overlaps(const Problem& problem, const Program& program, uint64_t scratch_bytes);

}  // namespace vknorm
