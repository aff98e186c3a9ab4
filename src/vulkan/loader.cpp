#include "vulkan/loader.h"

namespace vknorm::vulkan {

std::unique_lock<std::mutex> lock_loader() {
  static auto& mutex = *new std::mutex;  // Never destroyed, since a static Device may outlive it.
  return std::unique_lock(mutex);
}

Result<PFN_vkGetInstanceProcAddr> find_loader(PFN_vkGetInstanceProcAddr custom) {
  if (custom != nullptr) return custom;
  const auto lock = lock_loader();
  if (vkGetInstanceProcAddr == nullptr && volkInitialize() != VK_SUCCESS) {
    return Status(StatusCode::device_failure,
                  "no Vulkan loader was found: install one with a driver (on Debian and Ubuntu, the packages "
                  "libvulkan1 and mesa-vulkan-drivers)");
  }
  return vkGetInstanceProcAddr;
}

VolkDeviceTable load_device_table(PFN_vkGetDeviceProcAddr get_device_proc_addr, VkDevice device) {
  const auto lock = lock_loader();
  vkGetDeviceProcAddr = get_device_proc_addr;
  VolkDeviceTable table{};
  volkLoadDeviceTable(&table, device);
  return table;
}

}  // namespace vknorm::vulkan
