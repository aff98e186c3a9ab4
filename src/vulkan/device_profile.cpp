// Turns what a driver reports into the DeviceProfile that the planner reads.
#include <bit>

#include "plan/tuning.h"
#include "vulkan/physical_device.h"
// After the Vulkan types, which it needs.
#include "probe/properties.h"

namespace vknorm::vulkan {
namespace {

std::string describe_driver(const PhysicalDevice& device) {
  // Each vendor packs driverVersion in its own way, so without a description it stays a plain number.
  const std::string name = device.driver.driverName[0] != '\0' ? device.driver.driverName : "version";
  if (device.driver.driverInfo[0] != '\0') return name + " " + device.driver.driverInfo;
  return name + " " + std::to_string(device.properties.driverVersion);
}

bool can_require_size(const PhysicalDevice& device, uint32_t subgroup_size) {
  const auto& control = device.size_control;
  return (control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
         std::has_single_bit(subgroup_size) && subgroup_size >= control.minSubgroupSize &&
         subgroup_size <= control.maxSubgroupSize;
}

}  // namespace

DeviceProfile make_profile(const PhysicalDevice& device, const EnabledFeatures& enabled) {
  DeviceProfile profile = profile_from(device.properties, device.subgroup);
  profile.driver = describe_driver(device);
  profile.driver_id = static_cast<uint32_t>(device.driver.driverID);
  profile.compute_units = device.compute_units;
  profile.storage_16bit = enabled.storage_16bit;

  const uint32_t size = device.subgroup.subgroupSize;
  profile.subgroup_size = size;
  profile.subgroup_size_control = enabled.subgroup_size_control && can_require_size(device, size);
  profile.subgroup_size_verified =
      size != 0 && device.size_control.minSubgroupSize == size && device.size_control.maxSubgroupSize == size;
  if (profile.subgroup_size_control) {
    profile.subgroup_size = subgroup_size_to_require(profile, device.size_control.minSubgroupSize);
    profile.max_workgroup_subgroups = device.size_control.maxComputeWorkgroupSubgroups;
  }

  profile.tuning = default_tuning(profile);
  return profile;
}

Status check_narrower(const DeviceProfile& wanted, const PhysicalDevice& device,
                      const EnabledFeatures& enabled) {
  const DeviceProfile real = make_profile(device, enabled);
  const bool subgroups = wanted.subgroups;
  const bool pinned = subgroups && wanted.subgroup_size_control;
  const bool size_possible = pinned ? can_require_size(device, wanted.subgroup_size)
                                    : wanted.subgroup_size == real.subgroup_size ||
                                          (wanted.subgroup_size == 0 && !wanted.subgroup_size_verified);
  // A max_workgroup_subgroups of 0 means no limit. That is harmless if even the largest workgroup stays
  // within the device's limit.
  const uint32_t most_subgroups = wanted.max_workgroup_subgroups != 0
                                      ? wanted.max_workgroup_subgroups
                                      : wanted.max_invocations / std::max(1U, wanted.subgroup_size);
  const std::pair<const char*, bool> excesses[] = {
      {"max_invocations", wanted.max_invocations > real.max_invocations},
      {"max_shared_bytes", wanted.max_shared_bytes > real.max_shared_bytes},
      {"max_grid", wanted.max_grid[0] > real.max_grid[0] || wanted.max_grid[1] > real.max_grid[1] ||
                       wanted.max_grid[2] > real.max_grid[2]},
      {"max_binding_bytes", wanted.max_binding_bytes > real.max_binding_bytes},
      {"binding_alignment",
       wanted.binding_alignment == 0 || wanted.binding_alignment % real.binding_alignment != 0},
      {"max_bindings", wanted.max_bindings > real.max_bindings},
      {"storage_16bit", wanted.storage_16bit && !real.storage_16bit},
      {"subgroups", subgroups && !real.subgroups},
      {"subgroup_shuffle", subgroups && wanted.subgroup_shuffle && !real.subgroup_shuffle},
      {"subgroup_size_control", pinned && !real.subgroup_size_control},
      {"subgroup_size", subgroups && !size_possible},
      {"subgroup_size_verified", subgroups && wanted.subgroup_size_verified && !real.subgroup_size_verified},
      {"max_workgroup_subgroups", pinned && most_subgroups > real.max_workgroup_subgroups},
  };
  for (const auto& [field, exceeded] : excesses) {
    if (exceeded) return unsupported("the profile's ", field, " asks for more than ", real.name, " offers");
  }
  return {};
}

}  // namespace vknorm::vulkan
