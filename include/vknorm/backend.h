// What a runtime implements to run the layers on its own pipelines and command buffers. Device and the
// ncnn plugin are two such backends; most programs need neither this header nor its types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "vknorm/export.h"
#include "vknorm/profile.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm {

constexpr size_t kMaxBindings = 16;
constexpr size_t kMaxSpecializations = 80;
constexpr size_t kPushConstantWords = 32;  ///< Every shader takes all 128 bytes.

/// A compiled compute shader with static storage duration: entry point `main`, storage buffers in set 0.
struct ShaderModule {
  const char* name;
  const uint32_t* words;
  size_t word_count;
};

/// Everything that a pipeline is made from. Equal kernels can share a pipeline.
struct Kernel {
  const ShaderModule* module = nullptr;
  uint32_t local_size = 0;     ///< Along X; a multiple of the profile's subgroup size.
  uint32_t subgroup_size = 0;  ///< The size to require, or 0.
  uint32_t binding_count = 0;
  uint32_t specialization_count = 0;
  /// Where each binding that the module declares is moved to. Those that this kernel does not use land on
  /// ones that it does, so an option that is off costs no descriptor.
  std::array<uint8_t, kMaxBindings> binding_map{};
  std::array<uint32_t, kMaxSpecializations> specializations{};  ///< Entry i is constant id i.
};

VKNORM_API bool operator==(const Kernel& a, const Kernel& b);

struct KernelHash {
  VKNORM_API size_t operator()(const Kernel& kernel) const;
};

/// The SPIR-V to create the kernel's pipeline from: its module, with the local size and bindings set.
VKNORM_API std::vector<uint32_t> kernel_spirv(const Kernel& kernel);

struct Binding {
  BufferRange range;      ///< Within the profile's limits; may begin before the tensor, to be aligned.
  const char* role = "";  ///< Such as "input" or "scratch".
  bool written = false;
};

struct Dispatch {
  const Kernel* kernel = nullptr;
  const char* strategy = "";                 ///< Such as "norm/whole" or "hadamard/shuffle".
  const char* reason = "";                   ///< Why the planner chose it, for people.
  std::array<uint32_t, 3> grid = {1, 1, 1};  ///< In workgroups.
  std::array<uint32_t, kPushConstantWords> push_constants{};
  std::array<Binding, kMaxBindings> bindings{};  ///< The first `kernel->binding_count`.
  bool last = true;  ///< False if the same call records another, which must see this one's writes.
};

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

  /// Subgroup operations gave a wrong answer, or a pipeline with them failed to build. From here on,
  /// `profile` should have no subgroups and give the reason, as a GuardedProfile does (<vknorm/probe.h>).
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
