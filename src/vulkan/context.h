#pragma once

#include "vulkan/owned.h"
#include "vulkan/physical_device.h"
#include "vulkan/result.h"

namespace vknorm::vulkan {

/// A VkDevice, ours or a host's, with its functions and its queue.
class Context {
 public:
  /// Creates a device with every feature that the kernels can use.
  static Result<std::unique_ptr<Context>> create(std::unique_ptr<Instance> instance, PhysicalDevice physical);
  static Result<std::unique_ptr<Context>> adopt(const HostDevice& host);

  Context(std::unique_ptr<Instance> instance, PhysicalDevice physical, const HostDevice& handles, bool owned);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  const VolkDeviceTable& vk() const { return vk_; }
  VkDevice device() const { return handles_.device; }
  const PhysicalDevice& physical() const { return physical_; }
  const EnabledFeatures& enabled() const { return handles_.enabled; }
  VkPipelineCache pipeline_cache() const { return handles_.pipeline_cache; }
  uint32_t queue_family() const { return handles_.queue_family; }

  Status require_queue() const;

  /// Returns only once the commands no longer run, whatever fails. `fence` is unsignalled.
  Status submit_and_wait(VkCommandBuffer commands, VkFence fence) const;

  /// Calls a vkCreate function, and changes `object` only if that succeeds.
  template <typename Handle, typename Create, typename Info>
  Status make(Owned<Handle>& object, const char* call, Create create_function,
              typename Owned<Handle>::Destroy destroy, const Info& info) const {
    Handle handle = VK_NULL_HANDLE;
    VKNORM_TRY(check(create_function(device(), &info, nullptr, &handle), call));
    object = Owned<Handle>(device(), handle, destroy);
    return {};
  }

 private:
  std::unique_ptr<Instance> instance_;
  PhysicalDevice physical_;
  HostDevice handles_;
  bool owned_;
  VolkDeviceTable vk_;
  mutable std::mutex own_queue_mutex_;
};

}  // namespace vknorm::vulkan

/// Calls one of the device's functions, and returns from the enclosing function if that fails.
#define VKNORM_VK_CALL(context, name, ...) VKNORM_TRY(check((context).vk().name(__VA_ARGS__), #name))

/// Fills `object`, an Owned<VkType>, from `info` with vkCreateType.
#define VKNORM_VK_CREATE(context, Type, object, info)                            \
  (context).make(object, "vkCreate" #Type, (context).vk().vknorm_vkCreate##Type, \
                 (context).vk().vknorm_vkDestroy##Type, info)
