/* Never edit this file. It is the released programs' own Vulkan code, for C and C++: a device, one mapped
 * buffer, and a command buffer that is recording. */
#ifndef VKNORM_RELEASED_HOST_H
#define VKNORM_RELEASED_HOST_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define EXPECT(condition) expect((condition) ? 1 : 0, #condition, __LINE__)
#define ZEROED(Type, name, structure_type) \
  Type name;                               \
  memset(&name, 0, sizeof(name));          \
  name.sType = VK_STRUCTURE_TYPE_##structure_type

static void expect(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: expected %s\n", line, condition);
  exit(1);
}

static int is_near(float got, float expected) {
  return got - expected < 1e-4F && expected - got < 1e-4F;
}

/* The buffer has kParts parts of kPartBytes, one for each tensor. */
enum { kParts = 16, kPartBytes = 256 };

typedef struct Host {
  VkInstance instance;
  VkPhysicalDevice physical_device;
  VkDevice device;
  uint32_t queue_family;
  VkQueue queue;
  VkCommandPool pool;
  VkCommandBuffer commands;
  VkBuffer buffer;
  VkDeviceMemory memory;
  void* mapped;
} Host;

static float* part_of(const Host* host, size_t part) {
  return (float*)host->mapped + part * kPartBytes / sizeof(float);
}

static void open_host_device(Host* host) {
  ZEROED(VkApplicationInfo, application, APPLICATION_INFO);
  application.apiVersion = VK_API_VERSION_1_1;
  ZEROED(VkInstanceCreateInfo, instance, INSTANCE_CREATE_INFO);
  instance.pApplicationInfo = &application;
  EXPECT(vkCreateInstance(&instance, VK_NULL_HANDLE, &host->instance) == VK_SUCCESS);
  uint32_t count = 1;
  EXPECT(vkEnumeratePhysicalDevices(host->instance, &count, &host->physical_device) >= 0 && count == 1);

  VkQueueFamilyProperties families[16];
  count = 16;
  vkGetPhysicalDeviceQueueFamilyProperties(host->physical_device, &count, families);
  host->queue_family = 0;
  while ((families[host->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) ++host->queue_family;
  const float priority = 1;
  ZEROED(VkDeviceQueueCreateInfo, queue, DEVICE_QUEUE_CREATE_INFO);
  queue.queueFamilyIndex = host->queue_family;
  queue.queueCount = 1;
  queue.pQueuePriorities = &priority;
  ZEROED(VkDeviceCreateInfo, device, DEVICE_CREATE_INFO);
  device.queueCreateInfoCount = 1;
  device.pQueueCreateInfos = &queue;
  EXPECT(vkCreateDevice(host->physical_device, &device, VK_NULL_HANDLE, &host->device) == VK_SUCCESS);
  vkGetDeviceQueue(host->device, host->queue_family, 0, &host->queue);
}

static void open_host_buffer(Host* host) {
  ZEROED(VkBufferCreateInfo, buffer, BUFFER_CREATE_INFO);
  buffer.size = (VkDeviceSize)kParts * kPartBytes;
  buffer.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
  EXPECT(vkCreateBuffer(host->device, &buffer, VK_NULL_HANDLE, &host->buffer) == VK_SUCCESS);
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(host->device, host->buffer, &needs);
  VkPhysicalDeviceMemoryProperties offered;
  vkGetPhysicalDeviceMemoryProperties(host->physical_device, &offered);
  ZEROED(VkMemoryAllocateInfo, memory, MEMORY_ALLOCATE_INFO);
  memory.allocationSize = needs.size;
  while ((needs.memoryTypeBits >> memory.memoryTypeIndex & 1) == 0 ||
         (offered.memoryTypes[memory.memoryTypeIndex].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) ==
             0) {
    ++memory.memoryTypeIndex;
  }
  EXPECT(vkAllocateMemory(host->device, &memory, VK_NULL_HANDLE, &host->memory) == VK_SUCCESS);
  EXPECT(vkBindBufferMemory(host->device, host->buffer, host->memory, 0) == VK_SUCCESS);
  EXPECT(vkMapMemory(host->device, host->memory, 0, VK_WHOLE_SIZE, 0, &host->mapped) == VK_SUCCESS);
  memset(host->mapped, 0, (size_t)buffer.size);
}

static void open_host(Host* host) {
  open_host_device(host);
  open_host_buffer(host);
  ZEROED(VkCommandPoolCreateInfo, pool, COMMAND_POOL_CREATE_INFO);
  pool.queueFamilyIndex = host->queue_family;
  EXPECT(vkCreateCommandPool(host->device, &pool, VK_NULL_HANDLE, &host->pool) == VK_SUCCESS);
  ZEROED(VkCommandBufferAllocateInfo, commands, COMMAND_BUFFER_ALLOCATE_INFO);
  commands.commandPool = host->pool;
  commands.commandBufferCount = 1;
  EXPECT(vkAllocateCommandBuffers(host->device, &commands, &host->commands) == VK_SUCCESS);
  ZEROED(VkCommandBufferBeginInfo, begin, COMMAND_BUFFER_BEGIN_INFO);
  EXPECT(vkBeginCommandBuffer(host->commands, &begin) == VK_SUCCESS);
}

static void submit_and_wait(const Host* host) {
  ZEROED(VkMemoryBarrier, barrier, MEMORY_BARRIER);
  barrier.srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT;
  barrier.dstAccessMask = VK_ACCESS_HOST_READ_BIT;
  vkCmdPipelineBarrier(host->commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                       &barrier, 0, VK_NULL_HANDLE, 0, VK_NULL_HANDLE);
  EXPECT(vkEndCommandBuffer(host->commands) == VK_SUCCESS);
  ZEROED(VkSubmitInfo, submit, SUBMIT_INFO);
  submit.commandBufferCount = 1;
  submit.pCommandBuffers = &host->commands;
  EXPECT(vkQueueSubmit(host->queue, 1, &submit, VK_NULL_HANDLE) == VK_SUCCESS);
  EXPECT(vkQueueWaitIdle(host->queue) == VK_SUCCESS);
}

static void close_host(const Host* host) {
  vkDestroyCommandPool(host->device, host->pool, VK_NULL_HANDLE);
  vkDestroyBuffer(host->device, host->buffer, VK_NULL_HANDLE);
  vkFreeMemory(host->device, host->memory, VK_NULL_HANDLE);
  vkDestroyDevice(host->device, VK_NULL_HANDLE);
  vkDestroyInstance(host->instance, VK_NULL_HANDLE);
}

/* The parts of one LayerNorm of shape 1x4 and eps 0 that has every operand, and of one FWHT with signs. */
enum {
  kInput,
  kOutput,
  kWeight,
  kBias,
  kResidual,
  kSum,
  kModScale,
  kModShift,
  kMean,
  kRstd,
  kSigns,
  kTransformed
};

static void fill_operands(const Host* host) {
  for (int index = 0; index < 4; ++index) {
    part_of(host, kInput)[index] = (float)index;
    part_of(host, kResidual)[index] = (float)(index % 2 * 4 + 1 - index); /* The sum is 1 5 1 5. */
    part_of(host, kWeight)[index] = (float)index + 1;
    part_of(host, kBias)[index] = 10;
    part_of(host, kModScale)[index] = 2;
    part_of(host, kModShift)[index] = 100;
    part_of(host, kSigns)[index] = index == 3 ? -1.0F : 1.0F;
  }
}

static int are_near(const float* got, float a, float b, float c, float d) {
  return is_near(got[0], a) && is_near(got[1], b) && is_near(got[2], c) && is_near(got[3], d);
}

static void check_results(const Host* host) {
  EXPECT(are_near(part_of(host, kSum), 1, 5, 1, 5));
  EXPECT(is_near(*part_of(host, kMean), 3) && is_near(*part_of(host, kRstd), 0.5F));
  EXPECT(are_near(part_of(host, kOutput), 127, 136, 121, 142));
  EXPECT(are_near(part_of(host, kTransformed), 0, 2, 1, -3));
}

#endif
