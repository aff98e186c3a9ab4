#pragma once

#include <cstdint>

#include "vknorm/status.h"
#include "vulkan/context.h"
#include "vulkan/owned.h"

namespace vknorm::vulkan {

/// A buffer with memory of its own.
struct Allocation {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  uint64_t size = 0;
  void* mapped = nullptr;  ///< Of staging memory only.
};

enum class Placement { device, staging };

/// The size is rounded up to a multiple of 16 bytes, and is at least that.
Result<Allocation> allocate(const Context& context, uint64_t bytes, Placement placement);

/// Shaders may load the whole of the 16 bytes in which a tensor ends.
constexpr uint64_t kSizeGranule = 16;

constexpr uint64_t round_up(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace vknorm::vulkan
