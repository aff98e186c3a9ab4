#pragma once

#include "vulkan/instance.h"

namespace vknorm::vulkan {

/// What a driver reports about a device. Whatever the driver is too old to report stays zero.
struct PhysicalDevice {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  uint32_t api_version = 0;  ///< The lower of the instance's and the device's.
  Extensions extensions;
  EnabledFeatures available;  ///< What could be enabled.
  std::vector<VkQueueFamilyProperties> queue_families;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  VkPhysicalDeviceSubgroupProperties subgroup{};
  VkPhysicalDeviceSubgroupSizeControlProperties size_control{};
  VkPhysicalDeviceDriverProperties driver{};
  uint32_t compute_units = 0;     ///< 0 if the driver does not say.
  uint64_t max_buffer_bytes = 0;  ///< Likewise.
};

Result<PhysicalDevice> query_device(const Instance& instance, VkPhysicalDevice handle);

/// The devices that have a compute queue. It fails if there are none.
Result<std::vector<PhysicalDevice>> query_compute_devices(const Instance& instance);

std::optional<uint32_t> find_compute_family(const PhysicalDevice& device);

DeviceProfile make_profile(const PhysicalDevice& device, const EnabledFeatures& enabled);

/// Fails, naming the field, if `wanted` claims more than the device has.
Status check_narrower(const DeviceProfile& wanted, const PhysicalDevice& device,
                      const EnabledFeatures& enabled);

}  // namespace vknorm::vulkan
