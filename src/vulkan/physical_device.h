#pragma once

#include "vknorm/vulkan.h"
#include "vulkan/instance.h"

namespace vknorm::vulkan {

/// What a driver reports of a device. Whatever it is too old to report is zero.
struct PhysicalDevice {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  uint32_t api_version = 0;  ///< The lower of the instance's and the device's.
  Extensions extensions;
  EnabledFeatures available;
  std::vector<VkQueueFamilyProperties> queue_families;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  VkPhysicalDeviceSubgroupProperties subgroup{};
  VkPhysicalDeviceSubgroupSizeControlProperties size_control{};
  VkPhysicalDeviceDriverProperties driver{};
  uint32_t compute_units = 0;  ///< 0 if the driver does not say.
  uint64_t max_buffer_bytes = 0;
};

Result<PhysicalDevice> query_device(const Instance& instance, VkPhysicalDevice handle);

/// The devices that have a compute queue; never none.
Result<std::vector<PhysicalDevice>> query_compute_devices(const Instance& instance);

std::optional<uint32_t> compute_family(const PhysicalDevice& device);

}  // namespace vknorm::vulkan
