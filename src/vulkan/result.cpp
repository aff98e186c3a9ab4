#include "vulkan/result.h"

namespace vknorm::vulkan {
namespace {

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return "out of host memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return "out of device memory";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost";
    case VK_ERROR_INITIALIZATION_FAILED:
      return "initialization failed";
    case VK_ERROR_TOO_MANY_OBJECTS:
      return "too many objects";
    default:
      return "VkResult " + std::to_string(result);
  }
}

}  // namespace

Status failure(VkResult result, const char* call) {
  return failure(StatusCode::device_failure, call, " failed: ", describe(result));
}

}  // namespace vknorm::vulkan
