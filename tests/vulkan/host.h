// A program with its own Vulkan device, written without any of vknorm's runtime.
#pragma once

#include <volk.h>

#include <span>

#include "vknorm/device.h"
#include "vknorm/vulkan.h"

namespace vknorm::testing {

/// Validation, and the device, as VKNORM_TEST_NO_VALIDATION and VKNORM_TEST_DEVICE choose. A validation
/// error fails the test that is running.
DeviceOptions test_options();

class Host {
 public:
  static constexpr size_t kFloats = 1 << 18;

  ~Host();

  /// Enables no feature.
  void open(uint32_t api_version);

  void begin();
  void end();
  void submit_and_wait();

  HostDevice handles;
  VkCommandBuffer commands = VK_NULL_HANDLE;
  VkBuffer buffer = VK_NULL_HANDLE;
  std::span<float> floats;  ///< The buffer, mapped.

 private:
  void create_instance();
  void create_device();
  void create_buffer();
  void create_commands();

  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  VkDeviceMemory memory_ = VK_NULL_HANDLE;
  VkCommandPool pool_ = VK_NULL_HANDLE;
};

}  // namespace vknorm::testing
