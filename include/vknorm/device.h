// The Vulkan runtime, for programs that have no Vulkan code of their own. <vknorm/vulkan.h> adds what a
// host with its own device needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "vknorm/backend.h"
#include "vknorm/export.h"
#include "vknorm/profile.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm {

struct DeviceOptions {
  std::optional<int> index;  ///< In list_devices(). By default the best GPU, else a software driver.
  bool subgroups = true;     ///< False selects the shared-memory path.
  bool probe = true;         ///< False trusts subgroup operations without first checking them.
  /// If set, runs under the Khronos validation layer with synchronization checks, and receives its errors.
  std::function<void(const std::string&)> on_validation_error;
  std::string tuning_file = {};  ///< A file from `vknorm tune`, to replace the built-in launch settings.
};

/// Device memory, freed with this object.
class Buffer {
 public:
  virtual ~Buffer() = default;

  virtual BufferRange range() const = 0;

  /// These copy through a staging buffer and wait.
  virtual Status write(const void* data, size_t bytes, uint64_t offset = 0) = 0;
  virtual Status read(void* data, size_t bytes, uint64_t offset = 0) const = 0;
};

/// A command buffer of the library's own. Each recorded call sees the results of those before it.
class CommandList : public Recorder {
 public:
  /// Runs what was recorded and waits for it. Calling it again runs the same commands again.
  /// Recording more needs a reset first.
  virtual Status submit() = 0;

  /// The GPU time of the last submit, from timestamps around all of its commands.
  virtual Result<double> elapsed_microseconds() const = 0;

  /// Forgets what was recorded.
  virtual Status reset() = 0;
};

/// A Vulkan device with its pipelines. Its buffers and command lists keep it alive.
class Device : public Backend {
 public:
  /// The size is rounded up to a multiple of 16 bytes, and is at least that.
  virtual Result<std::unique_ptr<Buffer>> create_buffer(uint64_t bytes) = 0;

  virtual Result<std::unique_ptr<CommandList>> create_command_list() = 0;

  /// The same device, with the same buffers and pipelines, but layers plan for it by `profile`. Any tuning is
  /// allowed. A feature or limit beyond the real device's is an error.
  virtual Result<std::shared_ptr<Device>> with_profile(const DeviceProfile& profile) = 0;

  /// How many pipelines have been compiled so far.
  virtual size_t pipeline_count() const = 0;
};

/// Every Vulkan device with a compute queue, those of portability drivers included.
VKNORM_API Result<std::vector<DeviceProfile>> list_devices();

/// The index of the device that open_device chooses by default.
VKNORM_API size_t best_device(const std::vector<DeviceProfile>& devices);

VKNORM_API Result<std::shared_ptr<Device>> open_device(const DeviceOptions& options = {});

}  // namespace vknorm
