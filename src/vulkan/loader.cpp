#include "vulkan/loader.h"

#include <mutex>

namespace vknorm::vulkan {
namespace {

std::mutex volk_mutex;

}  // namespace

Result<PFN_vkGetInstanceProcAddr> find_loader(PFN_vkGetInstanceProcAddr custom) {
  if (custom != nullptr) return custom;
  const std::lock_guard lock(volk_mutex);
  if (vkGetInstanceProcAddr == nullptr && volkInitialize() != VK_SUCCESS) {
    return Status(StatusCode::device_failure,
                  "no Vulkan loader was found: install one with a driver (on Debian and Ubuntu, the packages "
                  "libvulkan1 and mesa-vulkan-drivers)");
  }
  return vkGetInstanceProcAddr;
}

VolkDeviceTable load_device_table(PFN_vkGetDeviceProcAddr get_device_proc_addr, VkDevice device) {
  const std::lock_guard lock(volk_mutex);
  vkGetDeviceProcAddr = get_device_proc_addr;
  VolkDeviceTable table{};
  volkLoadDeviceTable(&table, device);
  return table;
}

}  // namespace vknorm::vulkan
