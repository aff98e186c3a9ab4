#include "vulkan/physical_device.h"

#include <algorithm>
#include <utility>

#include "probe/properties.h"

namespace vknorm::vulkan {
namespace {

/// A structure may be queried only if the device has its extension, or the Vulkan version that made it core.
bool offers(const PhysicalDevice& device, uint32_t core_version, const char* extension) {
  return device.api_version >= core_version || contains(device.extensions, extension);
}

/// Adds `link` to the pNext chain of `head`.
template <typename Head, typename Link>
void append(Head& head, Link& link, VkStructureType type) {
  link.sType = type;
  link.pNext = std::exchange(head.pNext, &link);
}

/// Fills in what only vkGetPhysicalDeviceProperties2 and vkGetPhysicalDeviceFeatures2 can tell.
void query_extended(const Instance& instance, PhysicalDevice& device) {
  const bool core = device.api_version >= VK_API_VERSION_1_1;
  const auto get_properties = core ? VKNORM_VK_FUNCTION(instance, vkGetPhysicalDeviceProperties2)
                                   : VKNORM_VK_FUNCTION(instance, vkGetPhysicalDeviceProperties2KHR);
  const auto get_features = core ? VKNORM_VK_FUNCTION(instance, vkGetPhysicalDeviceFeatures2)
                                 : VKNORM_VK_FUNCTION(instance, vkGetPhysicalDeviceFeatures2KHR);
  if (get_properties == nullptr || get_features == nullptr) return;

  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDevice16BitStorageFeatures storage{};
  VkPhysicalDeviceSubgroupSizeControlFeatures control{};
  VkPhysicalDeviceMaintenance4Properties maintenance{};
  if (core) append(properties, device.subgroup, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  if (offers(device, VK_API_VERSION_1_2, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME)) {
    append(properties, device.driver, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
  }
  if (offers(device, VK_API_VERSION_1_1, VK_KHR_16BIT_STORAGE_EXTENSION_NAME)) {
    append(features, storage, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES);
  }
  if (core && offers(device, VK_API_VERSION_1_3, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) {
    append(properties, device.size_control,
           VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    append(features, control, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES);
  }
  if (core && offers(device, VK_API_VERSION_1_3, VK_KHR_MAINTENANCE_4_EXTENSION_NAME))
    append(properties, maintenance, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES);
  get_properties(device.handle, &properties);
  get_features(device.handle, &features);
  // The chain points into this stack frame, and `device` is about to be copied.
  device.subgroup.pNext = device.driver.pNext = device.size_control.pNext = nullptr;
  device.compute_units =
      query_compute_units([&](const char* extension) { return contains(device.extensions, extension); },
                          [&](VkPhysicalDeviceProperties2* asked) { get_properties(device.handle, asked); });
  device.max_buffer_bytes = maintenance.maxBufferSize;

  device.available = {.storage_16bit = storage.storageBuffer16BitAccess != VK_FALSE,
                      .subgroup_size_control = control.subgroupSizeControl != VK_FALSE,
                      .full_subgroups = control.computeFullSubgroups != VK_FALSE};
}

}  // namespace

Result<PhysicalDevice> query_device(const Instance& instance, VkPhysicalDevice handle) {
  VKNORM_LET(extensions,
             enumerate<VkExtensionProperties>(
                 "vkEnumerateDeviceExtensionProperties",
                 VKNORM_VK_FUNCTION(instance, vkEnumerateDeviceExtensionProperties), handle, nullptr));

  PhysicalDevice device{.handle = handle, .extensions = std::move(extensions)};
  VKNORM_VK_FUNCTION(instance, vkGetPhysicalDeviceProperties)(handle, &device.properties);
  VKNORM_VK_FUNCTION(instance, vkGetPhysicalDeviceMemoryProperties)(handle, &device.memory);
  device.api_version = std::min(instance.api_version, device.properties.apiVersion);

  const auto get_families = VKNORM_VK_FUNCTION(instance, vkGetPhysicalDeviceQueueFamilyProperties);
  uint32_t count = 0;
  get_families(handle, &count, nullptr);
  device.queue_families.resize(count);
  get_families(handle, &count, device.queue_families.data());

  query_extended(instance, device);
  return device;
}

Result<std::vector<PhysicalDevice>> query_compute_devices(const Instance& instance) {
  // Loaders answer VK_ERROR_INITIALIZATION_FAILED when drivers are installed but none has a device.
  const auto list = [&](uint32_t* count, VkPhysicalDevice* handles) {
    const VkResult result =
        VKNORM_VK_FUNCTION(instance, vkEnumeratePhysicalDevices)(instance.handle, count, handles);
    if (result != VK_ERROR_INITIALIZATION_FAILED) return result;
    *count = 0;
    return VK_SUCCESS;
  };
  VKNORM_LET(handles, enumerate<VkPhysicalDevice>("vkEnumeratePhysicalDevices", list));

  std::vector<PhysicalDevice> devices;
  for (VkPhysicalDevice handle : handles) {
    VKNORM_LET(device, query_device(instance, handle));
    if (find_compute_family(device)) devices.push_back(std::move(device));
  }
  if (devices.empty()) return no_device();
  return devices;
}

std::optional<uint32_t> find_compute_family(const PhysicalDevice& device) {
  for (uint32_t family = 0; family < device.queue_families.size(); ++family) {
    if ((device.queue_families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) return family;
  }
  return std::nullopt;
}

}  // namespace vknorm::vulkan
