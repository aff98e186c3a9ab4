#pragma once

#include <cstdint>

#include "kernel/kernel.h"

namespace vknorm::testing {

/// What a kernel asks of a device, read from its SPIR-V and not from what the planner says of it.
struct SpirvFacts {
  bool vulkan_1_0 = false;
  bool subgroups = false;
  bool shuffles = false;
  bool storage_16bit = false;
  bool other_capabilities = false;
  uint32_t local_size = 0;
  uint32_t binding_count = 0;
  uint32_t aliased_bindings = 0;    ///< A bit for each that has a variable with this decoration,
  uint32_t unaliased_bindings = 0;  ///< and one without it.
  uint64_t shared_bytes = 0;  ///< With the kernel's specializations; UINT64_MAX if they do not settle it.
};

SpirvFacts spirv_facts(const Kernel& kernel);

}  // namespace vknorm::testing
