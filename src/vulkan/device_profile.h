#pragma once

#include "vulkan/physical_device.h"

namespace vknorm::vulkan {

DeviceProfile make_profile(const PhysicalDevice& device, const EnabledFeatures& enabled);

/// Fails, naming the field, if `wanted` claims more than the device has.
Status check_narrower(const DeviceProfile& wanted, const PhysicalDevice& device,
                      const EnabledFeatures& enabled);

}  // namespace vknorm::vulkan
