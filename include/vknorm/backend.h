// A Backend is the device that a layer runs on, and a Recorder is what it records commands into. The library
// implements both, for Vulkan and for ncnn. A program only passes them to layers, and may call `profile`. The
// other methods are for the layers.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "vknorm/profile.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm {

struct Dispatch;
struct Kernel;

/// A backend's name for a pipeline, valid for as long as the backend.
using PipelineHandle = const void*;

/// One device. Its methods are called from any thread.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceProfile& profile() const = 0;

  /// The kernel's pipeline, created the first time that it is asked for.
  virtual Result<PipelineHandle> pipeline(const Kernel& kernel) = 0;

  /// Copies weights to device memory that lives as long as the returned pointer. Never called while
  /// recording.
  virtual Result<std::shared_ptr<const BufferRange>> upload(const void* data, size_t bytes) = 0;

  /// Called if subgroup operations gave a wrong answer, or a pipeline with them failed to build. From then
  /// on, `profile` should have no subgroups and give the reason.
  virtual void distrust_subgroups(const std::string& /*reason*/) {}
};

/// One command stream, used by one thread at a time.
class Recorder {
 public:
  virtual ~Recorder() = default;

  virtual Backend& backend() = 0;

  /// Records without submitting or waiting. `dispatch` and its kernel do not outlive the call.
  virtual Status record(PipelineHandle pipeline, const Dispatch& dispatch) = 0;
};

}  // namespace vknorm
