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

/// A backend's profile. One thread can turn its subgroups off while others are planning with it.
class VKNORM_INTERNAL_API GuardedProfile {
 public:
  /// Turns shuffles off if the deny list says so.
  explicit GuardedProfile(DeviceProfile profile);

  /// The profile that it returns never changes, and lives as long as this object.
  const DeviceProfile& get() const { return *current_.load(std::memory_order_acquire); }

  /// From now on get() returns a copy without subgroups. Only the first reason is kept.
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
