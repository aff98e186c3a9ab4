// Stands in for the Vulkan loader, under vknorm and under ncnn alike, and times the driver's compiles. With
// VKNORM_CAPTURE set, it also tells each pipeline's statistics and writes its code in that folder. That slows
// the compiler, so such a run's times mean nothing.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "events.h"

namespace vknorm::other_gpus {
namespace {

const char* const capture_folder = std::getenv("VKNORM_CAPTURE");
int pipeline_number = 0;
VkInstance last_instance = VK_NULL_HANDLE;

PFN_vkVoidFunction from_loader(VkInstance instance, const char* name) {
  static const auto loader = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr"));
  return loader(instance, name);
}

#define REAL(function) reinterpret_cast<PFN_##function>(from_loader(last_instance, #function))

std::string capture_path(const char* extension) {
  return std::string(capture_folder) + "/" + std::to_string(pipeline_number) + extension;
}

template <typename Item, typename Query, typename Subject>
std::vector<Item> list(VkStructureType type, Query query, VkDevice device, const Subject& subject) {
  uint32_t count = 0;
  query(device, &subject, &count, nullptr);
  std::vector<Item> items(count, Item{.sType = type});
  query(device, &subject, &count, items.data());
  return items;
}

double number(const VkPipelineExecutableStatisticKHR& statistic) {
  switch (statistic.format) {
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR:
      return statistic.value.b32;
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR:
      return statistic.value.f64;
    default:
      return static_cast<double>(statistic.value.i64);
  }
}

void write_listings(VkDevice device, const VkPipelineExecutableInfoKHR& executable) {
  const auto query = REAL(vkGetPipelineExecutableInternalRepresentationsKHR);
  auto listings = list<VkPipelineExecutableInternalRepresentationKHR>(
      VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR, query, device, executable);
  std::vector<std::string> texts(listings.size());
  for (size_t index = 0; index < listings.size(); ++index) {
    texts[index].resize(listings[index].dataSize);
    listings[index].pData = texts[index].data();
  }
  auto count = static_cast<uint32_t>(listings.size());
  query(device, &executable, &count, listings.data());
  std::ofstream file(capture_path(".txt"));
  for (size_t index = 0; index < count; ++index) {
    file << "\n==== " << listings[index].name << '\n' << texts[index].c_str();
  }
}

void describe(VkDevice device, VkPipeline pipeline) {
  tell("pipeline", capture_path(""));
  const VkPipelineInfoKHR whole{.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline};
  const auto executables =
      list<VkPipelineExecutablePropertiesKHR>(VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR,
                                              REAL(vkGetPipelineExecutablePropertiesKHR), device, whole);
  if (executables.empty()) return;
  tell("statistic", "SIMD", executables[0].subgroupSize);
  const VkPipelineExecutableInfoKHR first{.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                          .pipeline = pipeline};
  for (const auto& statistic :
       list<VkPipelineExecutableStatisticKHR>(VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR,
                                              REAL(vkGetPipelineExecutableStatisticsKHR), device, first)) {
    tell("statistic", statistic.name, number(statistic));
  }
  write_listings(device, first);
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* given,
                       const VkAllocationCallbacks* allocator, VkDevice* device) {
  VkDeviceCreateInfo info = *given;
  std::vector extensions(info.ppEnabledExtensionNames,
                         info.ppEnabledExtensionNames + info.enabledExtensionCount);
  const VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
      .pNext = const_cast<void*>(info.pNext),
      .pipelineExecutableInfo = VK_TRUE};
  if (capture_folder != nullptr) {
    extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
    info.pNext = &feature;
    info.ppEnabledExtensionNames = extensions.data();
    ++info.enabledExtensionCount;
  }
  return REAL(vkCreateDevice)(physical, &info, allocator, device);
}

VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  if (capture_folder != nullptr) {
    std::ofstream(capture_path(".spv"), std::ios::binary)
        .write(reinterpret_cast<const char*>(info->pCode), static_cast<std::streamsize>(info->codeSize));
  }
  const auto create = REAL(vkCreateShaderModule);
  return timed("driver_ms", [&] { return create(device, info, allocator, module); });
}

VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                          const VkComputePipelineCreateInfo* given, const VkAllocationCallbacks* allocator,
                          VkPipeline* pipelines) {
  std::vector infos(given, given + count);
  if (capture_folder != nullptr) {
    for (auto& info : infos) {
      info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR |
                    VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
    }
  }
  const auto create = REAL(vkCreateComputePipelines);
  const VkResult result =
      timed("driver_ms", [&] { return create(device, cache, count, infos.data(), allocator, pipelines); });
  for (uint32_t index = 0; index < count; ++index, ++pipeline_number) {
    if (capture_folder != nullptr && result == VK_SUCCESS) describe(device, pipelines[index]);
  }
  return result;
}

PFN_vkVoidFunction from_device(VkDevice device, const char* name);

PFN_vkVoidFunction replace(std::string_view name, PFN_vkVoidFunction real) {
  if (name == "vkGetDeviceProcAddr") return reinterpret_cast<PFN_vkVoidFunction>(from_device);
  if (name == "vkCreateDevice") return reinterpret_cast<PFN_vkVoidFunction>(create_device);
  if (name == "vkCreateShaderModule") return reinterpret_cast<PFN_vkVoidFunction>(create_module);
  if (name == "vkCreateComputePipelines") return reinterpret_cast<PFN_vkVoidFunction>(create_pipelines);
  return real;
}

PFN_vkVoidFunction from_device(VkDevice device, const char* name) {
  return replace(name, REAL(vkGetDeviceProcAddr)(device, name));
}

}  // namespace

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  if (instance != VK_NULL_HANDLE) last_instance = instance;
  return replace(name, from_loader(instance, name));
}

}  // namespace vknorm::other_gpus
