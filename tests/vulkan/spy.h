// Stands between vknorm and the Vulkan loader, to count calls and to make them fail.
#pragma once

#include <volk.h>

#include <map>
#include <set>
#include <string>

namespace vknorm::testing {

/// One exists at a time, and serves one device and one thread.
struct Spy {
  Spy();
  ~Spy();

  static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_proc_addr(VkInstance instance,
                                                                         const char* name);

  std::map<std::string, int> calls;
  std::set<std::string> hidden;  ///< Functions that the loader is made to lack.
  int fail_after = -1;           ///< This many more calls that can fail succeed, and then one does not.
  VkResult fault = VK_ERROR_OUT_OF_HOST_MEMORY;
  std::string failed_call;
};

}  // namespace vknorm::testing
