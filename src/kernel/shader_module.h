#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/internal_api.h"

namespace vknorm {

/// A compiled compute shader with static storage duration, which keeps to the rules of specializer.h.
/// tools/compile_shaders.py writes these.
struct ShaderModule {
  const char* name;
  const uint8_t* compressed;
  size_t compressed_size;
  const ShaderModule* base = nullptr;  ///< A variant of the same shader, from which `compressed` copies.
  uint32_t spirv_version = 0;
};

/// The module's SPIR-V, exactly as it was compiled.
VKNORM_INTERNAL_API std::vector<uint32_t> unpack(const ShaderModule& module);

}  // namespace vknorm
