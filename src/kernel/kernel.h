// What the planner hands to a backend: kernels and dispatches, as plain data.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/internal_api.h"
#include "vknorm/backend.h"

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

VKNORM_INTERNAL_API bool operator==(const Kernel& a, const Kernel& b);

struct KernelHash {
  VKNORM_INTERNAL_API size_t operator()(const Kernel& kernel) const;
};

/// The SPIR-V to create the kernel's pipeline from: its module, with the local size and bindings set.
VKNORM_INTERNAL_API std::vector<uint32_t> kernel_spirv(const Kernel& kernel);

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

}  // namespace vknorm
