// Each backend has Vulkan's types from a header of its own, which it includes before this one.
#pragma once

#include <algorithm>

#include "vknorm/profile.h"

namespace vknorm {

/// What a device's properties say, however it was opened.
inline DeviceProfile profile_from(const VkPhysicalDeviceProperties& device,
                                  const VkPhysicalDeviceSubgroupProperties& subgroup) {
  DeviceProfile profile;
  profile.name = device.deviceName;
  if (device.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) profile.kind = DeviceKind::discrete_gpu;
  if (device.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) profile.kind = DeviceKind::integrated_gpu;
  if (device.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) profile.kind = DeviceKind::software;
  profile.vendor_id = device.vendorID;
  profile.device_id = device.deviceID;
  profile.driver_version = device.driverVersion;

  const VkPhysicalDeviceLimits& limits = device.limits;
  profile.max_invocations =
      std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  profile.max_shared_bytes = limits.maxComputeSharedMemorySize;
  profile.max_grid = std::to_array(limits.maxComputeWorkGroupCount);
  profile.max_binding_bytes = limits.maxStorageBufferRange;
  profile.binding_alignment = std::max(1U, static_cast<uint32_t>(limits.minStorageBufferOffsetAlignment));
  profile.max_bindings = std::min({limits.maxPerStageDescriptorStorageBuffers,
                                   limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources});

  const auto has = [&](VkFlags operations) {
    return (subgroup.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
           (subgroup.supportedOperations & operations) == operations;
  };
  profile.subgroups = has(VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_ARITHMETIC_BIT);
  profile.subgroup_shuffle =
      profile.subgroups && has(VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_VOTE_BIT);
  return profile;
}

}  // namespace vknorm
