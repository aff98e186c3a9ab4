// Stands in for libvulkan.so.1 under `vknorm check`: the real driver, except that no dispatch does anything.
#include <dlfcn.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string_view>

namespace {

PFN_vkGetDeviceProcAddr real_get_device_proc_addr = nullptr;

VKAPI_ATTR void VKAPI_CALL dispatch_nothing(VkCommandBuffer, uint32_t, uint32_t, uint32_t) {}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device, const char* name) {
  if (std::string_view(name) != "vkCmdDispatch") return real_get_device_proc_addr(device, name);
  return reinterpret_cast<PFN_vkVoidFunction>(dispatch_nothing);
}

}  // namespace

extern "C" VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL vkGetInstanceProcAddr(VkInstance instance,
                                                                          const char* name) {
  static const auto kReal = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(VKNORM_REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr"));
  if (std::string_view(name) != "vkGetDeviceProcAddr") return kReal(instance, name);
  real_get_device_proc_addr = reinterpret_cast<PFN_vkGetDeviceProcAddr>(kReal(instance, name));
  return reinterpret_cast<PFN_vkVoidFunction>(get_device_proc_addr);
}
