#include "vulkan/command_buffer.h"

namespace vknorm::vulkan {

Status CommandBuffer::create() {
  VKNORM_TRY(context_.require_queue());
  const VkFenceCreateInfo fence{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  VKNORM_TRY(VKNORM_VK_CREATE(context_, Fence, fence_, fence));
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = context_.queue_family()};
  VKNORM_TRY(VKNORM_VK_CREATE(context_, CommandPool, pool_, pool));
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  VkCommandBuffer handle = VK_NULL_HANDLE;
  VKNORM_VK_CALL(context_, vkAllocateCommandBuffers, context_.device(), &info, &handle);
  handle_ = handle;
  return {};
}

Status CommandBuffer::begin() {
  if (handle_ == VK_NULL_HANDLE) VKNORM_TRY(create());
  VKNORM_VK_CALL(context_, vkResetCommandPool, context_.device(), pool_.get(), 0);
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  return check(context_.vk().vkBeginCommandBuffer(handle_, &info), "vkBeginCommandBuffer");
}

Status CommandBuffer::end() {
  return check(context_.vk().vkEndCommandBuffer(handle_), "vkEndCommandBuffer");
}

Status CommandBuffer::submit_and_wait() {
  VkFence fence = fence_.get();
  VKNORM_VK_CALL(context_, vkResetFences, context_.device(), 1, &fence);
  return context_.submit_and_wait(handle_, fence);
}

}  // namespace vknorm::vulkan
