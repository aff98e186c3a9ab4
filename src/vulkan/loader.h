// The only code that touches volk's global function pointers. Everything else calls through per-instance
// and per-device tables, so that any number of instances and devices work at once.
#pragma once

#include <mutex>

#include <private_volk.h>

#include "vknorm/status.h"

namespace vknorm::vulkan {

/// Held while an instance or a device is created or destroyed, and while volk's globals are used. The Khronos
/// loader crashes if one thread looks up a device's functions while another destroys any device
/// (https://github.com/KhronosGroup/Vulkan-Loader/issues/2018).
[[nodiscard]] std::unique_lock<std::mutex> lock_loader();

/// `custom`, or the system loader's entry point if that is null.
Result<PFN_vkGetInstanceProcAddr> find_loader(PFN_vkGetInstanceProcAddr custom);

VolkDeviceTable load_device_table(PFN_vkGetDeviceProcAddr get_device_proc_addr, VkDevice device);

}  // namespace vknorm::vulkan
