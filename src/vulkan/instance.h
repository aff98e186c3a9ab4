#pragma once

#include <private_volk.h>

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "vknorm/status.h"

namespace vknorm::vulkan {

using Extensions = std::vector<VkExtensionProperties>;
using ValidationHandler = std::function<void(const std::string&)>;

bool contains(const Extensions& extensions, std::string_view name);

/// The failure that says what to install when there is no driver or no device.
Status no_device();

/// A VkInstance, ours or a host's.
class Instance {
 public:
  /// A null `loader` is the system's. A handler turns the validation layer on.
  static Result<std::unique_ptr<Instance>> create(PFN_vkGetInstanceProcAddr loader,
                                                  ValidationHandler on_error);
  static Result<std::unique_ptr<Instance>> adopt(PFN_vkGetInstanceProcAddr loader, VkInstance handle,
                                                 uint32_t api_version);

  explicit Instance(PFN_vkGetInstanceProcAddr loader) : loader_(loader) {}
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  VkInstance handle() const { return handle_; }
  uint32_t api_version() const { return api_version_; }

  /// Null if absent. Instance functions run only at set-up, so they are looked up where they are used.
  template <typename Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(loader_(handle_, name));
  }

 private:
  Status require_validation_layer() const;
  Status create_handle();

  PFN_vkGetInstanceProcAddr loader_;
  VkInstance handle_ = VK_NULL_HANDLE;
  bool owned_ = false;
  uint32_t api_version_ = VK_API_VERSION_1_0;
  ValidationHandler on_error_;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
};

}  // namespace vknorm::vulkan

#define VKNORM_VK_FUNCTION(instance, name) (instance).find<PFN_##name>(#name)
