// Reads a device's properties, for both backends. One gets Vulkan's types from volk and the other from ncnn,
// so this header includes neither: include it after them.
#pragma once

#include <algorithm>
#include <array>

#include "vknorm/profile.h"

namespace vknorm {

/// The device's compute units, or 0 if it does not report them. `offers` says whether it has an extension,
/// and `query` is vkGetPhysicalDeviceProperties2. The two vendors' structures are spelled out here, because
/// ncnn's Vulkan header lacks them.
template <typename Offers, typename Query>
uint32_t query_compute_units(const Offers& offers, const Query& query) {
  struct Link {
    uint32_t type;
    void* next = nullptr;
    std::array<uint32_t, 2> values = {};
  };
  const auto ask = [&](uint32_t type) {
    Link link{type};
    VkPhysicalDeviceProperties2KHR properties{};
    properties.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2_KHR;
    properties.pNext = &link;
    query(&properties);
    return link.values;
  };
  constexpr uint32_t kSmBuiltinsPropertiesNv = 1000154001;
  constexpr uint32_t kShaderCoreProperties2Amd = 1000227000;
  if (offers("VK_NV_shader_sm_builtins")) return ask(kSmBuiltinsPropertiesNv)[0];  // shaderSMCount
  if (offers("VK_AMD_shader_core_properties2"))
    return ask(kShaderCoreProperties2Amd)[1];  // activeComputeUnitCount
  return 0;
}

/// The part of a profile that does not depend on which features were enabled.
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
