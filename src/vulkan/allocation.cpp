#include "vulkan/allocation.h"

namespace vknorm::vulkan {
namespace {

/// Vulkan orders memory types so that the first with the wanted flags is the best.
std::optional<uint32_t> find_type(const VkPhysicalDeviceMemoryProperties& memory,
                                  const VkMemoryRequirements& needs, VkMemoryPropertyFlags flags) {
  for (uint32_t index = 0; index < memory.memoryTypeCount; ++index) {
    const VkMemoryType& type = memory.memoryTypes[index];
    if ((needs.memoryTypeBits >> index & 1) != 0 && (type.propertyFlags & flags) == flags &&
        needs.size <= memory.memoryHeaps[type.heapIndex].size) {
      return index;
    }
  }
  return std::nullopt;
}

std::optional<uint32_t> choose_type(const VkPhysicalDeviceMemoryProperties& memory,
                                    const VkMemoryRequirements& needs, Placement placement) {
  if (placement == Placement::device) return find_type(memory, needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  // The CPU reads uncached memory many times more slowly.
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const auto cached = find_type(memory, needs, kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  return cached ? cached : find_type(memory, needs, kMappable);
}

Status too_large(const Context& context, uint64_t bytes) {
  return unsupported("a buffer of ", bytes, " bytes is larger than the memory of ",
                     context.physical().properties.deviceName);
}

}  // namespace

Result<Allocation> allocate(const Context& context, uint64_t bytes, Placement placement) {
  const VolkDeviceTable& vk = context.vk();
  VkDevice device = context.device();
  const VkPhysicalDeviceMemoryProperties& memory = context.physical().memory;
  // Asked before the driver sees the size, which also keeps the rounding from overflowing.
  if (!choose_type(memory, {.size = bytes, .memoryTypeBits = ~0U}, placement))
    return too_large(context, bytes);

  Allocation allocation{.size = padded_size(bytes)};
  if (const uint64_t limit = context.physical().max_buffer_bytes; limit != 0 && allocation.size > limit)
    return unsupported("a buffer of ", bytes, " bytes is larger than the driver's limit of ", limit);
  VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                            .size = allocation.size,
                            .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (placement == Placement::device) buffer.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
  VKNORM_TRY(VKNORM_VK_CREATE(context, Buffer, allocation.buffer, buffer));

  VkMemoryRequirements needs{};
  vk.vkGetBufferMemoryRequirements(device, allocation.buffer.get(), &needs);
  const auto type = choose_type(memory, needs, placement);
  if (!type) return too_large(context, bytes);
  const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                  .allocationSize = needs.size,
                                  .memoryTypeIndex = *type};
  VKNORM_TRY(context.make(allocation.memory, "vkAllocateMemory", vk.vkAllocateMemory, vk.vkFreeMemory, info));
  VKNORM_VK_CALL(context, vkBindBufferMemory, device, allocation.buffer.get(), allocation.memory.get(), 0);
  if (placement == Placement::staging) {
    VKNORM_VK_CALL(context, vkMapMemory, device, allocation.memory.get(), 0, VK_WHOLE_SIZE, 0,
                   &allocation.mapped);
  }
  return allocation;
}

}  // namespace vknorm::vulkan
