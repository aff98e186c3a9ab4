#pragma once

#include "vulkan/context.h"

namespace vknorm::vulkan {

/// A command buffer with a pool and a fence of its own, so that threads need no lock to record.
class CommandBuffer {
 public:
  explicit CommandBuffer(const Context& context) : context_(context) {}

  /// Discards what was recorded and starts again. The first call creates the handles.
  Status begin();

  Status end() { return check(context_.vk.vkEndCommandBuffer(handle_), "vkEndCommandBuffer"); }

  /// Even if it fails, the commands are no longer running when this returns.
  Status submit_and_wait();

  VkCommandBuffer get() const { return handle_; }

 private:
  Status create_handles();

  const Context& context_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  VkCommandBuffer handle_ = VK_NULL_HANDLE;
};

/// One side of a barrier.
struct Access {
  VkPipelineStageFlags stages;
  VkAccessFlags types;
};

inline void record_barrier(const Context& context, VkCommandBuffer commands, Access before, Access after) {
  const VkMemoryBarrier barrier{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = before.types, .dstAccessMask = after.types};
  context.vk.vkCmdPipelineBarrier(commands, before.stages, after.stages, 0, 1, &barrier, 0, nullptr, 0,
                                  nullptr);
}

}  // namespace vknorm::vulkan
