#include "vulkan/command_buffer.h"

namespace vknorm::vulkan {

Status CommandBuffer::create_handles() {
  if (context_.handles.queue == VK_NULL_HANDLE)
    return invalid(
        "the device was adopted without a queue, which loaded weights, transfers and command lists need");
  const VkFenceCreateInfo fence{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  VKNORM_VK_CREATE(context_, Fence, fence_, fence);
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = context_.handles.queue_family};
  VKNORM_VK_CREATE(context_, CommandPool, pool_, pool);
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = *pool_,
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  VkCommandBuffer handle = VK_NULL_HANDLE;
  VKNORM_VK_CALL(context_, vkAllocateCommandBuffers, &info, &handle);
  handle_ = handle;
  return {};
}

Status CommandBuffer::begin() {
  if (handle_ == VK_NULL_HANDLE) VKNORM_TRY(create_handles());
  VKNORM_VK_CALL(context_, vkResetCommandPool, *pool_, 0);
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  return check(context_.vk.vkBeginCommandBuffer(handle_, &info), "vkBeginCommandBuffer");
}

Status CommandBuffer::submit_and_wait() {
  const HostDevice& handles = context_.handles;
  VKNORM_VK_CALL(context_, vkResetFences, 1, fence_.get());
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &handle_};
  std::unique_lock lock(handles.queue_mutex != nullptr ? *handles.queue_mutex : *context_.own_queue_mutex);
  VKNORM_TRY(check(context_.vk.vkQueueSubmit(handles.queue, 1, &info, *fence_), "vkQueueSubmit"));
  lock.unlock();

  const VkResult waited = context_.vk.vkWaitForFences(handles.device, 1, fence_.get(), VK_TRUE, UINT64_MAX);
  if (waited == VK_SUCCESS) return {};
  // The commands may still be running, and the caller is about to free or reuse what they refer to.
  lock.lock();
  VKNORM_TRY(check(context_.vk.vkQueueWaitIdle(handles.queue), "vkQueueWaitIdle"));
  return check(waited, "vkWaitForFences");
}

}  // namespace vknorm::vulkan
