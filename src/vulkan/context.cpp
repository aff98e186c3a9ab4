#include "vulkan/context.h"

#include <utility>

namespace vknorm::vulkan {
namespace {

std::vector<const char*> extensions_for(const PhysicalDevice& device) {
  const EnabledFeatures& features = device.available;
  std::vector<const char*> extensions;
  // Vulkan requires this one to be enabled wherever it is offered. Its macro is only in the beta header.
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

Result<Context> create_context(const Instance& instance, const PhysicalDevice& physical,
                               const DeviceOptions& options) {
  const uint32_t family = *find_compute_family(physical);
  VKNORM_LET(device, create_device(instance, physical, family));
  const HostDevice handles{.device = device,
                           .enabled = physical.available,
                           .queue_family = family,
                           .subgroups = options.subgroups,
                           .probe = options.probe,
                           .tuning_file = options.tuning_file};
  Context context{instance, physical, handles};
  context.owner = own(device, [destroy = context.vk.vkDestroyDevice](VkDevice owned) {
    const auto lock = lock_loader();
    destroy(owned, nullptr);
  });
  context.vk.vkGetDeviceQueue(device, family, 0, &context.handles.queue);
  return context;
}

Result<Context> adopt_context(const HostDevice& host) {
  if (host.instance == VK_NULL_HANDLE || host.physical_device == VK_NULL_HANDLE ||
      host.device == VK_NULL_HANDLE) {
    return invalid("adopt_device: instance, physical_device and device are all required");
  }
  VKNORM_LET(loader, find_loader(host.get_instance_proc_addr));
  const Instance instance{loader, host.instance, host.api_version};
  VKNORM_LET(physical, query_device(instance, host.physical_device));

  const auto& families = physical.queue_families;
  if (host.queue != VK_NULL_HANDLE &&
      (host.queue_family >= families.size() ||
       (families[host.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0)) {
    return invalid("adopt_device: queue family ", host.queue_family, " is not a compute family");
  }
  return Context{instance, physical, host};
}

}  // namespace vknorm::vulkan
