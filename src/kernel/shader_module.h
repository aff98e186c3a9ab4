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
  const ShaderModule* base = nullptr;  ///< The variant that this one is compressed against.
  uint32_t spirv_version = 0;
};

/// The module's SPIR-V, exactly as it was compiled. The first call for a module unpacks it.
VKNORM_INTERNAL_API const std::vector<uint32_t>& words_of(const ShaderModule& module);

}  // namespace vknorm
