// How a backend defends itself against drivers whose subgroup operations are wrong.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "kernel/kernel.h"

namespace vknorm {

enum class Denied { subgroups, shuffles };

/// If the deny list says that this driver must not be given those operations at all, returns why, with a link
/// to the report. Otherwise null.
VKNORM_INTERNAL_API const char* denial(const DeviceProfile& profile, Denied operations);

/// A backend's profile, which can lose its subgroups while other threads plan with it.
class VKNORM_INTERNAL_API GuardedProfile {
 public:
  /// Takes away the shuffles of a driver on the deny list.
  explicit GuardedProfile(DeviceProfile profile);

  /// What it refers to never changes, and lives as long as this object.
  const DeviceProfile& get() const { return *current_.load(std::memory_order_acquire); }

  /// The first reason is kept.
  void distrust_subgroups(const std::string& reason);

 private:
  DeviceProfile given_;
  DeviceProfile without_subgroups_;
  std::once_flag distrusted_;
  std::atomic<const DeviceProfile*> current_{&given_};
};

/// Puts `words` in a device buffer, makes that the range of the dispatch's only binding, runs the dispatch,
/// waits, and reads the buffer back into `words`.
using ProbeRunner =
    std::function<Status(PipelineHandle pipeline, Dispatch dispatch, std::vector<uint32_t>& words)>;

/// Calls backend.distrust_subgroups if the driver is known to crash on subgroup operations, or if one small
/// dispatch of those that the planner would use fails to build or gives a wrong answer. Call it at set-up. A
/// null `run` skips the dispatch. It fails only if `run` does.
VKNORM_INTERNAL_API Status probe_subgroups(Backend& backend, const ProbeRunner& run);

}  // namespace vknorm
