#include "spy.h"

#include <gtest/gtest.h>

#include <string_view>
#include <type_traits>

namespace vknorm::testing {
namespace {

Spy* spy = nullptr;
PFN_vkGetDeviceProcAddr real_get_device_proc_addr = nullptr;

template <int kId, typename Function>
struct Hook;

template <int kId, typename Return, typename... Arguments>
struct Hook<kId, Return(VKAPI_PTR*)(Arguments...)> {
  static PFN_vkVoidFunction install(const char* function_name, PFN_vkVoidFunction function) {
    name = function_name;
    real = reinterpret_cast<decltype(real)>(function);
    return reinterpret_cast<PFN_vkVoidFunction>(call);
  }

  static VKAPI_ATTR Return VKAPI_CALL call(Arguments... arguments) {
    ++spy->calls[name];
    if constexpr (std::is_same_v<Return, VkResult>) {
      if (spy->fail_after-- == 0) {
        spy->failed_call = name;
        return spy->fault;
      }
    }
    return real(arguments...);
  }

  static inline const char* name;
  static inline Return(VKAPI_PTR* real)(Arguments...);
};

PFN_vkVoidFunction intercept(std::string_view name, PFN_vkVoidFunction function) {
  if (function == nullptr || spy->hidden.contains(std::string(name))) return nullptr;
#define HOOK(call) \
  if (name == #call) return Hook<__LINE__, PFN_##call>::install(#call, function)
  HOOK(vkAllocateCommandBuffers);
  HOOK(vkAllocateDescriptorSets);
  HOOK(vkAllocateMemory);
  HOOK(vkBeginCommandBuffer);
  HOOK(vkBindBufferMemory);
  HOOK(vkCmdDispatch);
  HOOK(vkCmdPipelineBarrier);
  HOOK(vkCmdPushDescriptorSetKHR);
  HOOK(vkCreateBuffer);
  HOOK(vkCreateCommandPool);
  HOOK(vkCreateComputePipelines);
  HOOK(vkCreateDebugUtilsMessengerEXT);
  HOOK(vkCreateDescriptorPool);
  HOOK(vkCreateDescriptorSetLayout);
  HOOK(vkCreateDevice);
  HOOK(vkCreateFence);
  HOOK(vkCreateInstance);
  HOOK(vkCreatePipelineLayout);
  HOOK(vkCreateQueryPool);
  HOOK(vkCreateShaderModule);
  HOOK(vkDestroyDevice);
  HOOK(vkDestroyInstance);
  HOOK(vkEndCommandBuffer);
  HOOK(vkEnumerateDeviceExtensionProperties);
  HOOK(vkEnumerateInstanceExtensionProperties);
  HOOK(vkEnumerateInstanceLayerProperties);
  HOOK(vkEnumerateInstanceVersion);
  HOOK(vkEnumeratePhysicalDevices);
  HOOK(vkGetQueryPoolResults);
  HOOK(vkMapMemory);
  HOOK(vkQueueSubmit);
  HOOK(vkResetCommandPool);
  HOOK(vkResetDescriptorPool);
  HOOK(vkResetFences);
  HOOK(vkWaitForFences);
#undef HOOK
  return function;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device, const char* name) {
  return intercept(name, real_get_device_proc_addr(device, name));
}

}  // namespace

Spy::Spy() {
  spy = this;
  EXPECT_EQ(volkInitialize(), VK_SUCCESS);
}

Spy::~Spy() {
  spy = nullptr;
}

PFN_vkVoidFunction Spy::get_instance_proc_addr(VkInstance instance, const char* name) {
  const PFN_vkVoidFunction function = vkGetInstanceProcAddr(instance, name);
  if (std::string_view(name) != "vkGetDeviceProcAddr") return intercept(name, function);
  real_get_device_proc_addr = reinterpret_cast<PFN_vkGetDeviceProcAddr>(function);
  return reinterpret_cast<PFN_vkVoidFunction>(get_device_proc_addr);
}

}  // namespace vknorm::testing
