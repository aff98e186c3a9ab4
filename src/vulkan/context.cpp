#include "vulkan/context.h"

#include "vulkan/loader.h"

namespace vknorm::vulkan {
namespace {

std::vector<const char*> extensions_for(const PhysicalDevice& device) {
  const EnabledFeatures& features = device.available;
  std::vector<const char*> extensions;
  // Required wherever it is offered. Its macro is in the beta header.
  constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";
  if (contains(device.extensions, kPortabilitySubset)) extensions.push_back(kPortabilitySubset);
  if (features.storage_16bit && device.api_version < VK_API_VERSION_1_1) {
    extensions.push_back(VK_KHR_STORAGE_BUFFER_STORAGE_CLASS_EXTENSION_NAME);
    extensions.push_back(VK_KHR_16BIT_STORAGE_EXTENSION_NAME);
  }
  if (features.subgroup_size_control && device.api_version < VK_API_VERSION_1_3) {
    extensions.push_back(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  }
  return extensions;
}

Result<VkDevice> create_device(const Instance& instance, const PhysicalDevice& physical, uint32_t family) {
  VkPhysicalDevice16BitStorageFeatures storage{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES, .storageBuffer16BitAccess = VK_TRUE};
  VkPhysicalDeviceSubgroupSizeControlFeatures control{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES,
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = physical.available.full_subgroups ? VK_TRUE : VK_FALSE};
  void* features = nullptr;
  if (physical.available.storage_16bit) storage.pNext = std::exchange(features, &storage);
  if (physical.available.subgroup_size_control) control.pNext = std::exchange(features, &control);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const std::vector<const char*> extensions = extensions_for(physical);
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = features,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  const auto lock = lock_loader();
  VKNORM_TRY(check(VKNORM_VK_FUNCTION(instance, vkCreateDevice)(physical.handle, &info, nullptr, &device),
                   "vkCreateDevice"));
  return device;
}

}  // namespace

Result<std::unique_ptr<Context>> Context::create(std::unique_ptr<Instance> instance,
                                                 PhysicalDevice physical) {
  const uint32_t family = *compute_family(physical);
  VKNORM_LET(device, create_device(*instance, physical, family));
  const HostDevice handles{.device = device, .enabled = physical.available, .queue_family = family};
  auto context = std::make_unique<Context>(std::move(instance), std::move(physical), handles, true);
  context->vk_.vkGetDeviceQueue(device, family, 0, &context->handles_.queue);
  return context;
}

Result<std::unique_ptr<Context>> Context::adopt(const HostDevice& host) {
  if (host.instance == VK_NULL_HANDLE || host.physical_device == VK_NULL_HANDLE ||
      host.device == VK_NULL_HANDLE) {
    return invalid("adopt_device: instance, physical_device and device are all required");
  }
  VKNORM_LET(instance, Instance::adopt(host.get_instance_proc_addr, host.instance, host.api_version));
  VKNORM_LET(physical, query_device(*instance, host.physical_device));

  const auto& families = physical.queue_families;
  if (host.queue != VK_NULL_HANDLE &&
      (host.queue_family >= families.size() ||
       (families[host.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0)) {
    return invalid("adopt_device: queue family ", host.queue_family, " is not a compute family");
  }
  return std::make_unique<Context>(std::move(instance), std::move(physical), host, false);
}

Context::Context(std::unique_ptr<Instance> instance, PhysicalDevice physical, const HostDevice& handles,
                 bool owned)
    : instance_(std::move(instance)),
      physical_(std::move(physical)),
      handles_(handles),
      owned_(owned),
      vk_(load_device_table(VKNORM_VK_FUNCTION(*instance_, vkGetDeviceProcAddr), handles.device)) {}

Context::~Context() {
  const auto lock = lock_loader();
  if (owned_) vk_.vkDestroyDevice(device(), nullptr);
}

Status Context::require_queue() const {
  if (handles_.queue != VK_NULL_HANDLE) return {};
  return invalid(
      "the device was adopted without a queue, which loaded weights, transfers and command lists need");
}

Status Context::submit_and_wait(VkCommandBuffer commands, VkFence fence) const {
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  std::unique_lock lock(handles_.queue_mutex != nullptr ? *handles_.queue_mutex : own_queue_mutex_);
  VKNORM_TRY(check(vk_.vkQueueSubmit(handles_.queue, 1, &info, fence), "vkQueueSubmit"));
  lock.unlock();

  const VkResult waited = vk_.vkWaitForFences(device(), 1, &fence, VK_TRUE, UINT64_MAX);
  if (waited == VK_SUCCESS) return {};
  // The caller is about to free or reuse what the commands refer to.
  lock.lock();
  VKNORM_TRY(check(vk_.vkQueueWaitIdle(handles_.queue), "vkQueueWaitIdle"));
  return failure(waited, "vkWaitForFences");
}

}  // namespace vknorm::vulkan
