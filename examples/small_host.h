// Stands for the Vulkan code that a host already has: a device, one mapped buffer, and a command buffer that
// is recording. Nothing here is particular to vknorm.
#pragma once

#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>

class SmallHost {
 public:
  SmallHost() {
    create_device();
    create_buffer();
    const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, queue_family};
    check(vkCreateCommandPool(device, &pool, nullptr, &pool_));
    const VkCommandBufferAllocateInfo allocation{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                                 pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    check(vkAllocateCommandBuffers(device, &allocation, &command_buffer));
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkBeginCommandBuffer(command_buffer, &begin));
  }

  ~SmallHost() {
    vkDestroyCommandPool(device, pool_, nullptr);
    vkDestroyBuffer(device, buffer, nullptr);
    vkFreeMemory(device, memory_, nullptr);
    vkDestroyDevice(device, nullptr);
    vkDestroyInstance(instance, nullptr);
  }

  void submit_and_wait() {
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                                  VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(command_buffer, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0,
                         1, &barrier, 0, nullptr, 0, nullptr);
    check(vkEndCommandBuffer(command_buffer));
    const VkSubmitInfo submit{
        VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &command_buffer};
    check(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    check(vkQueueWaitIdle(queue));
  }

  VkInstance instance{};
  VkPhysicalDevice physical_device{};
  VkDevice device{};
  uint32_t queue_family = 0;
  VkQueue queue{};
  VkCommandBuffer command_buffer{};
  VkBuffer buffer{};
  float* floats = nullptr;  ///< The buffer's 4096 bytes.

 private:
  static void check(VkResult result) {
    if (result >= VK_SUCCESS) return;
    std::fprintf(stderr, "a Vulkan call failed with VkResult %d\n", result);
    std::exit(1);
  }

  void create_device() {
    VkApplicationInfo application{VK_STRUCTURE_TYPE_APPLICATION_INFO};
    application.apiVersion = VK_API_VERSION_1_1;
    const VkInstanceCreateInfo instance_info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0,
                                             &application};
    check(vkCreateInstance(&instance_info, nullptr, &instance));
    uint32_t count = 1;
    check(vkEnumeratePhysicalDevices(instance, &count, &physical_device));
    if (count == 0) check(VK_ERROR_INITIALIZATION_FAILED);

    VkQueueFamilyProperties families[16];
    vkGetPhysicalDeviceQueueFamilyProperties(physical_device, &(count = 16), families);
    while ((families[queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) ++queue_family;
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue_info{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, queue_family, 1, &priority};
    const VkDeviceCreateInfo device_info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queue_info};
    check(vkCreateDevice(physical_device, &device_info, nullptr, &device));
    vkGetDeviceQueue(device, queue_family, 0, &queue);
  }

  void create_buffer() {
    const VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, 4096,
                                  VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    check(vkCreateBuffer(device, &info, nullptr, &buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkPhysicalDeviceMemoryProperties offered;
    vkGetPhysicalDeviceMemoryProperties(physical_device, &offered);
    VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size};
    for (uint32_t type = offered.memoryTypeCount; type-- > 0;) {
      const bool coherent = offered.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
      if (coherent && (needs.memoryTypeBits >> type & 1) != 0) allocation.memoryTypeIndex = type;
    }
    check(vkAllocateMemory(device, &allocation, nullptr, &memory_));
    check(vkBindBufferMemory(device, buffer, memory_, 0));
    void* mapped = nullptr;
    check(vkMapMemory(device, memory_, 0, VK_WHOLE_SIZE, 0, &mapped));
    floats = static_cast<float*>(mapped);
  }

  VkDeviceMemory memory_{};
  VkCommandPool pool_{};
};
