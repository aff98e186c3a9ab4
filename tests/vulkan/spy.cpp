#include "spy.h"

#include <gtest/gtest.h>

#include <array>
#include <string_view>
#include <type_traits>

namespace vknorm::testing {
namespace {

Spy* spy = nullptr;
PFN_vkGetDeviceProcAddr real_get_device_proc_addr = nullptr;

bool waits(std::string_view name) {
  return name == "vkWaitForFences" || name == "vkQueueWaitIdle";
}

bool fails(const std::string& name) {
  if (!spy->only_fail.empty() && !spy->only_fail.contains(name)) return false;
  if (spy->fault == VK_ERROR_DEVICE_LOST && !spy->failed_call.empty()) return true;
  if (spy->fail_after-- != 0) return false;
  spy->failed_call = name;
  return true;
}

template <typename Function, typename... Arguments>
auto pass_on(Function real, Arguments... arguments) {
  return real(arguments...);
}

VkResult pass_on(PFN_vkCreateShaderModule real, VkDevice device, const VkShaderModuleCreateInfo* info,
                 const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  std::vector<uint32_t> spirv(info->pCode, info->pCode + info->codeSize / sizeof(uint32_t));
  if (spy->on_shader) spy->on_shader(spirv);
  VkShaderModuleCreateInfo changed = *info;
  changed.pCode = spirv.data();
  changed.codeSize = spirv.size() * sizeof(uint32_t);
  return real(device, &changed, allocator, module);
}

VkResult pass_on(PFN_vkCreateComputePipelines real, VkDevice device, VkPipelineCache cache, uint32_t count,
                 const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* allocator,
                 VkPipeline* pipelines) {
  for (uint32_t index = 0; index < count; ++index) spy->stage_flags |= infos[index].stage.flags;
  return real(device, cache, count, infos, allocator, pipelines);
}

void pass_on(PFN_vkGetPhysicalDeviceProperties real, VkPhysicalDevice device,
             VkPhysicalDeviceProperties* properties) {
  real(device, properties);
  if (spy->vendor_id != 0) properties->vendorID = spy->vendor_id;
}

void pass_on(PFN_vkGetPhysicalDeviceProperties2 real, VkPhysicalDevice device,
             VkPhysicalDeviceProperties2* properties) {
  real(device, properties);
  if (spy->on_properties) spy->on_properties(*properties);
}

template <int kId, typename Function>
struct Hook;

template <int kId, typename Return, typename... Arguments>
struct Hook<kId, Return(VKAPI_PTR*)(Arguments...)> {
  static constexpr bool kFallible = std::is_same_v<Return, VkResult>;

  static PFN_vkVoidFunction install(const char* function_name, PFN_vkVoidFunction function) {
    name = function_name;
    real = reinterpret_cast<decltype(real)>(function);
    return reinterpret_cast<PFN_vkVoidFunction>(call);
  }

  static VKAPI_ATTR Return VKAPI_CALL call(Arguments... arguments) {
    ++spy->calls[name];
    if constexpr (kFallible) {
      if (fails(name)) {
        // A lost device has stopped, so the real one must too.
        if (waits(name) && spy->fault == VK_ERROR_DEVICE_LOST) real(arguments...);
        return spy->fault;
      }
    }
    return pass_on(real, arguments...);
  }

  static inline const char* name;
  static inline Return(VKAPI_PTR* real)(Arguments...);
};

struct Watched {
  const char* name;
  bool fallible;
  PFN_vkVoidFunction (*install)(const char*, PFN_vkVoidFunction);
};

template <int kId, typename Function>
constexpr Watched watch(const char* name) {
  return {name, Hook<kId, Function>::kFallible, Hook<kId, Function>::install};
}

#define HOOK(call) watch<__LINE__, PFN_##call>(#call)
constexpr std::array kWatched = {
    HOOK(vkAllocateCommandBuffers),
    HOOK(vkAllocateDescriptorSets),
    HOOK(vkAllocateMemory),
    HOOK(vkBeginCommandBuffer),
    HOOK(vkBindBufferMemory),
    HOOK(vkCmdDispatch),
    HOOK(vkCmdPipelineBarrier),
    HOOK(vkCreateBuffer),
    HOOK(vkCreateCommandPool),
    HOOK(vkCreateComputePipelines),
    HOOK(vkCreateDebugUtilsMessengerEXT),
    HOOK(vkCreateDescriptorPool),
    HOOK(vkCreateDescriptorSetLayout),
    HOOK(vkCreateDevice),
    HOOK(vkCreateFence),
    HOOK(vkCreateInstance),
    HOOK(vkCreatePipelineLayout),
    HOOK(vkCreateQueryPool),
    HOOK(vkCreateShaderModule),
    HOOK(vkDestroyBuffer),
    HOOK(vkDestroyCommandPool),
    HOOK(vkDestroyDebugUtilsMessengerEXT),
    HOOK(vkDestroyDescriptorPool),
    HOOK(vkDestroyDescriptorSetLayout),
    HOOK(vkDestroyDevice),
    HOOK(vkDestroyFence),
    HOOK(vkDestroyInstance),
    HOOK(vkDestroyPipeline),
    HOOK(vkDestroyPipelineLayout),
    HOOK(vkDestroyQueryPool),
    HOOK(vkDestroyShaderModule),
    HOOK(vkEndCommandBuffer),
    HOOK(vkEnumerateDeviceExtensionProperties),
    HOOK(vkEnumerateInstanceExtensionProperties),
    HOOK(vkEnumerateInstanceLayerProperties),
    HOOK(vkEnumerateInstanceVersion),
    HOOK(vkEnumeratePhysicalDevices),
    HOOK(vkFreeMemory),
    HOOK(vkGetPhysicalDeviceProperties),
    HOOK(vkGetPhysicalDeviceProperties2),
    HOOK(vkGetQueryPoolResults),
    HOOK(vkMapMemory),
    HOOK(vkQueueSubmit),
    HOOK(vkQueueWaitIdle),
    HOOK(vkResetCommandPool),
    HOOK(vkResetDescriptorPool),
    HOOK(vkResetFences),
    HOOK(vkWaitForFences),
};
#undef HOOK

PFN_vkVoidFunction intercept(std::string_view name, PFN_vkVoidFunction function) {
  if (function == nullptr || spy->hidden.contains(std::string(name))) return nullptr;
  for (const Watched& watched : kWatched) {
    if (name == watched.name) return watched.install(watched.name, function);
  }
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

std::set<std::string> Spy::fallible_calls() {
  std::set<std::string> names;
  for (const Watched& watched : kWatched) {
    if (watched.fallible) names.insert(watched.name);
  }
  return names;
}

std::vector<std::string> Spy::leaks() const {
  const auto count = [&](const std::string& call) {
    return (calls.contains(call) ? calls.at(call) : 0) - (call == failed_call ? 1 : 0);
  };
  std::map<std::string, std::string> undoers = {{"vkAllocateMemory", "vkFreeMemory"},
                                                {"vkCreateComputePipelines", "vkDestroyPipeline"}};
  constexpr std::string_view kCreate = "vkCreate";
  for (const std::string& call : fallible_calls()) {
    if (call.starts_with(kCreate)) undoers.emplace(call, "vkDestroy" + call.substr(kCreate.size()));
  }
  std::vector<std::string> unmatched;
  for (const auto& [make, undo] : undoers) {
    if (count(make) != count(undo)) unmatched.push_back(make + " is not matched by " + undo);
  }
  return unmatched;
}

PFN_vkVoidFunction Spy::get_instance_proc_addr(VkInstance instance, const char* name) {
  const PFN_vkVoidFunction function = vkGetInstanceProcAddr(instance, name);
  if (std::string_view(name) != "vkGetDeviceProcAddr") return intercept(name, function);
  real_get_device_proc_addr = reinterpret_cast<PFN_vkGetDeviceProcAddr>(function);
  return reinterpret_cast<PFN_vkVoidFunction>(get_device_proc_addr);
}

}  // namespace vknorm::testing
