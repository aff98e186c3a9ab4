#pragma once

#include "vulkan/physical_device.h"

namespace vknorm::vulkan {

/// A VkDevice with its functions and its queue. The library describes a device of its own just as a host
/// does, so the only difference between the two is who destroys it.
struct Context {
  Instance instance;
  PhysicalDevice physical;
  HostDevice handles;
  VolkDeviceTable vk = load_device_table(instance, handles.device);
  Owned<VkDevice> owner = nullptr;  ///< Null for a host's device.
  /// Guards the queue, unless the host has a mutex for that.
  std::unique_ptr<std::mutex> own_queue_mutex = std::make_unique<std::mutex>();

  /// Calls a function such as vkCreateFence, and changes `object` only if that succeeds.
  template <typename Handle, typename Create, typename Destroy, typename Info>
  Status create_object(Owned<Handle>& object, const char* call, Create create, Destroy destroy,
                       const Info& info) const {
    Handle handle = VK_NULL_HANDLE;
    VKNORM_TRY(check(create(handles.device, &info, nullptr, &handle), call));
    object =
        own(handle, [device = handles.device, destroy](Handle owned) { destroy(device, owned, nullptr); });
    return {};
  }
};

/// Creates a device with every feature that the kernels can use.
Result<Context> create_context(const Instance& instance, const PhysicalDevice& physical,
                               const DeviceOptions& options);

Result<Context> adopt_context(const HostDevice& host);

}  // namespace vknorm::vulkan

/// Calls name(device, ...), and returns from the enclosing function if that fails.
#define VKNORM_VK_CALL(context, name, ...) \
  VKNORM_TRY(check((context).vk.name((context).handles.device, __VA_ARGS__), #name))

/// Fills `object`, an Owned<VkType>, by vkCreateType, and returns from the enclosing function if that fails.
/// The prefix is that of our renamed copy of volk.
#define VKNORM_VK_CREATE(context, Type, object, info)                                              \
  VKNORM_TRY((context).create_object(object, "vkCreate" #Type, (context).vk.vknorm_vkCreate##Type, \
                                     (context).vk.vknorm_vkDestroy##Type, info))
