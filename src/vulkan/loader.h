// The only code that touches volk's global function pointers. Everything else calls through per-instance
// and per-device tables, so that any number of instances and devices work at once.
#pragma once

#include <private_volk.h>

#include "vknorm/status.h"

namespace vknorm::vulkan {

/// `custom`, or the system loader's entry point if that is null.
Result<PFN_vkGetInstanceProcAddr> find_loader(PFN_vkGetInstanceProcAddr custom);

VolkDeviceTable load_device_table(PFN_vkGetDeviceProcAddr get_device_proc_addr, VkDevice device);

}  // namespace vknorm::vulkan
