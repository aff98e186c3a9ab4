// Stands between vknorm and the Vulkan loader, to count calls, to make them fail, and to play a bad driver.
#pragma once

#include <volk.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace vknorm::testing {

/// One exists at a time, and serves one device and one thread.
struct Spy {
  Spy();
  ~Spy();

  static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_proc_addr(VkInstance instance,
                                                                         const char* name);

  /// Every function that is watched and can fail.
  static std::set<std::string> fallible_calls();

  /// The kinds of object that were not destroyed as often as they were made.
  std::vector<std::string> leaks() const;

  std::map<std::string, int> calls;
  VkPipelineShaderStageCreateFlags stage_flags = 0;  ///< Of all pipelines so far.
  uint32_t vendor_id = 0;                            ///< If not 0, what the device reports.
  std::set<std::string> hidden;                      ///< Functions that the loader is made to lack.

  int fail_after = -1;              ///< This many more calls that can fail succeed, and then one does not.
  std::set<std::string> only_fail;  ///< If there are any, no other calls count towards that.
  VkResult fault = VK_ERROR_OUT_OF_HOST_MEMORY;  ///< A lost device stays lost.
  std::string failed_call;

  std::function<void(std::vector<uint32_t>& spirv)> on_shader;      ///< May change what the driver compiles.
  std::function<void(VkPhysicalDeviceProperties2&)> on_properties;  ///< May change what it reports.
};

}  // namespace vknorm::testing
