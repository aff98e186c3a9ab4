// For hosts that have their own Vulkan device, buffers and command buffers. A host that uses volk includes
// it before this header.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "vknorm/backend.h"
#include "vknorm/device.h"
#include "vknorm/export.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm {

/// What the host enabled when it created its device, which Vulkan offers no way to ask. None is required.
struct EnabledFeatures {
  bool storage_16bit = false;          ///< storageBuffer16BitAccess
  bool subgroup_size_control = false;  ///< subgroupSizeControl
  bool full_subgroups = false;         ///< computeFullSubgroups
};

/// A host's handles. They stay the host's, and must outlive the Device and all that was made from it.
struct HostDevice {
  VkInstance instance = VK_NULL_HANDLE;
  uint32_t api_version = VK_API_VERSION_1_0;  ///< The instance's VkApplicationInfo::apiVersion.
  VkPhysicalDevice physical_device = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  EnabledFeatures enabled;

  /// Used to upload loaded weights, and by Buffer and CommandList. It must be of the family that runs the
  /// host's command buffers. A host that gives all weights as operands needs none.
  VkQueue queue = VK_NULL_HANDLE;
  uint32_t queue_family = 0;
  std::mutex* queue_mutex = nullptr;  ///< Held while using the queue, for a host whose threads use it too.

  PFN_vkGetInstanceProcAddr get_instance_proc_addr = nullptr;  ///< The system loader's if null.
  VkPipelineCache pipeline_cache = VK_NULL_HANDLE;             ///< Must not be externally synchronized.

  bool subgroups = true;  ///< False selects the shared-memory path.
  /// adopt_device checks subgroup operations with one small dispatch on `queue`, and without a queue leaves
  /// them unused. False trusts them unchecked.
  bool probe = true;
  std::string tuning_file = {};  ///< A file from `vknorm tune`, to replace the built-in launch settings.
};

VKNORM_API Result<std::shared_ptr<Device>> adopt_device(const HostDevice& host);

/// As open_device and list_devices, with every Vulkan function taken from `get_instance_proc_addr`.
VKNORM_API Result<std::shared_ptr<Device>> open_device(const DeviceOptions& options,
                                                       PFN_vkGetInstanceProcAddr get_instance_proc_addr);
VKNORM_API Result<std::vector<DeviceProfile>> list_devices(PFN_vkGetInstanceProcAddr get_instance_proc_addr);

/// Bytes of a buffer that has VK_BUFFER_USAGE_STORAGE_BUFFER_BIT.
inline BufferRange buffer_range(VkBuffer buffer, VkDeviceSize offset, VkDeviceSize size) {
  return {(uint64_t)buffer, offset, size};  // A pointer on 64-bit targets and an integer on others.
}

struct RecorderOptions {
  /// Ends each call with a compute-to-compute barrier. A host that tracks hazards itself turns it off;
  /// the barriers between the dispatches of one call stay.
  bool final_barrier = true;
};

/// Records into a host's command buffers. That changes their compute pipeline, descriptor set 0 and push
/// constants. The host places any barrier before a call, and any after it for a stage other than compute.
class HostRecorder : public Recorder {
 public:
  /// Where the following calls go: a command buffer that is recording, outside any render pass.
  virtual void set_command_buffer(VkCommandBuffer command_buffer) = 0;

  /// Takes back the descriptor sets of all recorded calls, for reuse. Those calls must not run after this, or
  /// after the recorder is destroyed.
  virtual Status reset() = 0;
};

/// `device` is one that adopt_device, open_device or Device::with_profile returned.
VKNORM_API std::unique_ptr<HostRecorder> create_recorder(const std::shared_ptr<Device>& device,
                                                         const RecorderOptions& options = {});

}  // namespace vknorm
