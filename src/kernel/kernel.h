// What the planner hands to a backend: kernels and dispatches, as plain data.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/internal_api.h"
#include "kernel/shader_module.h"
#include "vknorm/backend.h"

namespace vknorm {

constexpr size_t kMaxBindings = 16;
constexpr size_t kMaxSpecializations = 294;  // Even, so that a Kernel has no padding.
constexpr size_t kMaxPushConstants = 32;     ///< Words; all that Vulkan guarantees.

/// Everything that a pipeline is made from. Equal kernels can share a pipeline.
struct Kernel {
  const ShaderModule* module = nullptr;
  uint32_t local_size = 0;     ///< Along X; a multiple of the profile's subgroup size.
  uint32_t subgroup_size = 0;  ///< The size to require, or 0.
  uint32_t binding_count = 0;
  uint32_t push_count = 0;
  uint32_t exact = 0;  ///< 1 if all arithmetic is `precise`, so that no compiler regroups or fuses it.
  uint32_t specialization_count = 0;
  std::array<uint32_t, kMaxSpecializations> specializations{};  ///< Entry i is constant id i.
};

VKNORM_INTERNAL_API bool operator==(const Kernel& a, const Kernel& b);

struct KernelHash {
  VKNORM_INTERNAL_API size_t operator()(const Kernel& kernel) const;
};

struct Binding {
  BufferRange range;      ///< Within the profile's limits; may begin before the tensor, to be aligned.
  const char* role = "";  ///< Such as "input" or "scratch".
  bool written = false;
};

struct Dispatch {
  const Kernel* kernel = nullptr;
  const char* strategy = "";                                 ///< Such as "norm/whole" or "hadamard/shuffle".
  const char* reason = "";                                   ///< Why the planner chose it, for people.
  std::array<uint32_t, 3> grid = {1, 1, 1};                  ///< In workgroups.
  std::array<uint32_t, kMaxPushConstants> push_constants{};  ///< The first `kernel->push_count`.
  std::array<Binding, kMaxBindings> bindings{};              ///< The first `kernel->binding_count`.
  bool last = true;  ///< False if the same call records another, which must see this one's writes.
};

}  // namespace vknorm
