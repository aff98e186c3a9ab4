#include "vulkan/result.h"

#include <map>

namespace vknorm::vulkan {

Status failure(VkResult result, const char* call) {
  const std::map<VkResult, std::string> causes = {{VK_ERROR_OUT_OF_HOST_MEMORY, "out of host memory"},
                                                  {VK_ERROR_OUT_OF_DEVICE_MEMORY, "out of device memory"},
                                                  {VK_ERROR_DEVICE_LOST, "the device was lost"},
                                                  {VK_ERROR_INITIALIZATION_FAILED, "initialization failed"},
                                                  {VK_ERROR_TOO_MANY_OBJECTS, "too many objects"}};
  const std::string cause = causes.contains(result) ? causes.at(result) : concat("VkResult ", result);
  return failure(StatusCode::device_failure, call, " failed: ", cause);
}

}  // namespace vknorm::vulkan
