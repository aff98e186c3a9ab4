#include "host.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <vector>

#define ASSERT_VK(call) ASSERT_EQ(call, VK_SUCCESS)

namespace vknorm::testing {
namespace {

VKAPI_ATTR VkBool32 VKAPI_CALL fail_test(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                         VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                         const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*user*/) {
  ADD_FAILURE() << data->pMessage;
  return VK_FALSE;
}

}  // namespace

DeviceOptions test_options() {
  // Never closed, so that the driver stays loaded: Mesa leaks a little each time that it is unloaded.
  [[maybe_unused]] static const auto* const kKeptOpen = new auto(open_device({.probe = false}));
  DeviceOptions options;
  if (const char* index = std::getenv("VKNORM_TEST_DEVICE")) options.index = std::stoi(index);
  if (std::getenv("VKNORM_TEST_NO_VALIDATION") == nullptr) {
    options.on_validation_error = [](const std::string& message) { ADD_FAILURE() << message; };
  }
  return options;
}

Host::~Host() {
  if (handles.device != VK_NULL_HANDLE) {
    vkDestroyPipelineCache(handles.device, handles.pipeline_cache, nullptr);
    vkDestroyCommandPool(handles.device, pool_, nullptr);
    vkDestroyBuffer(handles.device, buffer, nullptr);
    vkFreeMemory(handles.device, memory_, nullptr);
    vkDestroyDevice(handles.device, nullptr);
  }
  if (messenger_ != VK_NULL_HANDLE) vkDestroyDebugUtilsMessengerEXT(handles.instance, messenger_, nullptr);
  if (handles.instance != VK_NULL_HANDLE) vkDestroyInstance(handles.instance, nullptr);
}

void Host::open(uint32_t api_version) {
  handles.api_version = api_version;
  ASSERT_NO_FATAL_FAILURE(create_instance());
  ASSERT_NO_FATAL_FAILURE(create_device());
  ASSERT_NO_FATAL_FAILURE(create_buffer());
  create_commands();
}

void Host::create_instance() {
  ASSERT_VK(volkInitialize());
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .apiVersion = handles.api_version};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  const char* layer = "VK_LAYER_KHRONOS_validation";
  const char* extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT features{VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, nullptr, 1,
                                         &synchronization};
  const bool validating = test_options().on_validation_error != nullptr;
  if (validating) info = {info.sType, &features, 0, &application, 1, &layer, 2, extensions};
  ASSERT_VK(vkCreateInstance(&info, nullptr, &handles.instance));
  volkLoadInstance(handles.instance);
  if (!validating) return;
  const VkDebugUtilsMessengerCreateInfoEXT messenger{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = fail_test};
  ASSERT_VK(vkCreateDebugUtilsMessengerEXT(handles.instance, &messenger, nullptr, &messenger_));
}

void Host::create_device() {
  uint32_t count = 16;
  std::vector<VkPhysicalDevice> devices(count);
  ASSERT_VK(vkEnumeratePhysicalDevices(handles.instance, &count, devices.data()));
  const auto index = static_cast<uint32_t>(test_options().index.value_or(0));
  ASSERT_LT(index, count);
  handles.physical_device = devices[index];

  std::vector<VkQueueFamilyProperties> families(count = 16);
  vkGetPhysicalDeviceQueueFamilyProperties(handles.physical_device, &count, families.data());
  while ((families.at(handles.queue_family).queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) ++handles.queue_family;

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, handles.queue_family, 1, &priority};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
  ASSERT_VK(vkCreateDevice(handles.physical_device, &info, nullptr, &handles.device));
  vkGetDeviceQueue(handles.device, handles.queue_family, 0, &handles.queue);
  const VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  ASSERT_VK(vkCreatePipelineCache(handles.device, &cache, nullptr, &handles.pipeline_cache));
}

void Host::create_buffer() {
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = kFloats * sizeof(float),
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
  ASSERT_VK(vkCreateBuffer(handles.device, &info, nullptr, &buffer));
  VkMemoryRequirements needs{};
  vkGetBufferMemoryRequirements(handles.device, buffer, &needs);
  VkPhysicalDeviceMemoryProperties memory{};
  vkGetPhysicalDeviceMemoryProperties(handles.physical_device, &memory);
  uint32_t type = 0;
  while ((needs.memoryTypeBits >> type & 1) == 0 ||
         (memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) == 0) {
    ++type;
  }
  const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type};
  ASSERT_VK(vkAllocateMemory(handles.device, &allocation, nullptr, &memory_));
  ASSERT_VK(vkBindBufferMemory(handles.device, buffer, memory_, 0));
  void* mapped = nullptr;
  ASSERT_VK(vkMapMemory(handles.device, memory_, 0, VK_WHOLE_SIZE, 0, &mapped));
  floats = {static_cast<float*>(mapped), kFloats};
}

void Host::create_commands() {
  const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                     VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, handles.queue_family};
  ASSERT_VK(vkCreateCommandPool(handles.device, &pool, nullptr, &pool_));
  const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_,
                                         VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  ASSERT_VK(vkAllocateCommandBuffers(handles.device, &info, &commands));
}

void Host::begin() {
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  ASSERT_VK(vkBeginCommandBuffer(commands, &info));
}

void Host::end() {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                                VK_ACCESS_HOST_READ_BIT};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                       &barrier, 0, nullptr, 0, nullptr);
  ASSERT_VK(vkEndCommandBuffer(commands));
}

void Host::submit_and_wait() {
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  ASSERT_VK(vkQueueSubmit(handles.queue, 1, &info, VK_NULL_HANDLE));
  ASSERT_VK(vkQueueWaitIdle(handles.queue));
}

}  // namespace vknorm::testing
