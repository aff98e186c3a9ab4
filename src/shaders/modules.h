#pragma once

#include "vknorm/backend.h"

namespace vknorm {

/// How threads exchange values, which decides the SPIR-V capabilities that a module needs.
enum class Exchange { shared_memory, arithmetic, shuffle };

const ShaderModule& norm_module(Exchange exchange, bool storage_16bit);

/// Butterflies have no use for subgroup arithmetic, so that selects the shared-memory module.
const ShaderModule& hadamard_module(Exchange exchange, bool storage_16bit);

}  // namespace vknorm
