#pragma once

#include "kernel/kernel.h"

namespace vknorm {

/// How threads exchange values, which decides the SPIR-V capabilities that a module needs.
enum class Exchange { shared_memory, arithmetic, shuffle };

const ShaderModule& norm_module(Exchange exchange, bool storage_16bit);

/// The transform has no use for subgroup sums, so Exchange::arithmetic gives the shared-memory module.
const ShaderModule& hadamard_module(Exchange exchange, bool storage_16bit);

/// For `arithmetic` or `shuffle`.
const ShaderModule& probe_module(Exchange exchange);

/// Subgroups came with SPIR-V 1.3, and all other modules are 1.0.
inline bool uses_subgroups(const ShaderModule& module) {
  return module.spirv_version > 0x10000;
}

}  // namespace vknorm
