#pragma once

#include "vulkan/allocation.h"
#include "vulkan/command_buffer.h"

namespace vknorm::vulkan {

/// Copies between host and device memory, in order with all that was and will be submitted. One staging
/// buffer and one command buffer serve every copy, so a small one costs only its submit. Thread-safe.
class Transfer {
 public:
  explicit Transfer(const Context& context) : context_(context), commands_(context) {}

  Status write(VkBuffer buffer, uint64_t offset, const void* data, size_t bytes);
  Status read(VkBuffer buffer, uint64_t offset, void* data, size_t bytes);

 private:
  Status reserve_staging(size_t bytes);
  Status copy(VkBuffer source, VkBuffer destination, const VkBufferCopy& region);

  const Context& context_;
  std::mutex mutex_;
  Allocation staging_;
  CommandBuffer commands_;
};

}  // namespace vknorm::vulkan
