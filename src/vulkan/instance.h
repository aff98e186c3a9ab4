// The Vulkan loader and the instance. Only instance.cpp touches volk's global function pointers. All other
// code calls through an Instance or a device's own table, so any number of instances and devices work at
// once.
#pragma once

#include <mutex>
#include <string_view>

#include "vulkan/calls.h"
// After volk, as that header asks.
#include "vknorm/vulkan.h"

namespace vknorm::vulkan {

/// A VkInstance, either the library's or a host's.
struct Instance {
  PFN_vkGetInstanceProcAddr loader;
  VkInstance handle = VK_NULL_HANDLE;
  uint32_t api_version = VK_API_VERSION_1_0;
  Owned<VkInstance> owner = nullptr;                    ///< Null for a host's instance.
  Owned<VkDebugUtilsMessengerEXT> messenger = nullptr;  ///< Null without the validation layer.
};

/// Returns `custom`, or the system loader's entry point if that is null.
Result<PFN_vkGetInstanceProcAddr> find_loader(PFN_vkGetInstanceProcAddr custom);

/// Uses the validation layer if the options have a handler for its errors.
Result<Instance> create_instance(PFN_vkGetInstanceProcAddr custom_loader, const DeviceOptions& options);

/// Hold this lock to create or destroy an instance or a device, and to use volk's globals. The Khronos loader
/// crashes if one thread looks up a device's functions while another destroys any device
/// (https://github.com/KhronosGroup/Vulkan-Loader/issues/2018).
[[nodiscard]] std::unique_lock<std::mutex> lock_loader();

VolkDeviceTable load_device_table(const Instance& instance, VkDevice device);

using Extensions = std::vector<VkExtensionProperties>;

bool contains(const Extensions& extensions, std::string_view name);

/// The failure for a machine without a driver or a device. It says what to install.
Status no_device();

}  // namespace vknorm::vulkan

/// An instance's function, or null if it has none of that name. These run only at set-up, so they are looked
/// up where they are used.
#define VKNORM_VK_FUNCTION(instance, name) \
  reinterpret_cast<PFN_##name>((instance).loader((instance).handle, #name))
