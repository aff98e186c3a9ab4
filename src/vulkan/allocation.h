#pragma once

#include "base/sizes.h"
#include "vulkan/context.h"

namespace vknorm::vulkan {

/// A buffer with memory of its own.
struct Allocation {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  uint64_t size = 0;
  void* mapped = nullptr;  ///< Of staging memory only.
};

enum class Placement { device, staging };

/// Shaders may load the whole of the 16 bytes in which a tensor ends.
constexpr uint64_t padded_size(uint64_t bytes) {
  return bytes == 0 ? 16 : static_cast<uint64_t>(round_up(static_cast<int64_t>(bytes), 16));
}

/// Of padded_size(bytes).
Result<Allocation> allocate(const Context& context, uint64_t bytes, Placement placement);

}  // namespace vknorm::vulkan
