#pragma once

#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "kernel/kernel.h"
#include "vknorm/status.h"

namespace vknorm {

/// Holds a backend's pipeline, or SPIR-V, for each kernel that has been used. Pointers to entries stay valid.
/// Thread-safe.
template <typename Compiled>
class PipelineCache {
 public:
  /// `compile` returns a Result<Compiled>. It runs unlocked, so that other threads keep
  /// recording. Of threads that race for one kernel, the first to finish supplies it.
  template <typename Compile>
  Result<const Compiled*> find_or_compile(const Kernel& kernel, const Compile& compile) {
    {
      const std::shared_lock lock(mutex_);
      if (const auto found = entries_.find(kernel); found != entries_.end()) return &found->second;
    }
    Result<Compiled> compiled = compile();
    if (!compiled.ok()) return compiled.status();
    const std::lock_guard lock(mutex_);
    return &entries_.try_emplace(kernel, *std::move(compiled)).first->second;
  }

  std::vector<Kernel> kernels() const {
    const std::shared_lock lock(mutex_);
    std::vector<Kernel> kernels;
    for (const auto& entry : entries_) kernels.push_back(entry.first);
    return kernels;
  }

 private:
  mutable std::shared_mutex mutex_;
  std::unordered_map<Kernel, Compiled, KernelHash> entries_;
};

}  // namespace vknorm
