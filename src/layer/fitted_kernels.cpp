#include "layer/fitted_kernels.h"

#include <algorithm>
#include <span>
#include <utility>

namespace vknorm {

bool FittedKernels::admit(const Plan& plan, const DeviceProfile& profile, bool may_defer) {
  const Tuning& tuning = profile.tuning;
  if (std::ranges::none_of(plan, &Pass::has_general_form)) return true;
  // If the driver's compiler may regroup a fitted kernel's arithmetic, it could differ from the general one
  // in the last bit. Then all sizes use the general one.
  if (std::ranges::any_of(plan,
                          [](const Pass& pass) { return pass.has_general_form && pass.kernel.exact == 0; }))
    return false;
  const std::lock_guard lock(mutex_);
  if (std::exchange(subgroups_, profile.subgroups) != profile.subgroups) count_ = 0;
  std::array<size_t, Plan::kMaxPasses> fresh{};
  size_t fresh_count = 0;
  bool is_slow = false;
  for (const Pass& pass : plan) {
    if (!pass.has_general_form) continue;
    const size_t hash = KernelHash{}(pass.kernel);
    if (std::ranges::count(std::span(admitted_).first(count_), hash) > 0) continue;
    fresh[fresh_count++] = hash;
    // Compile time grows with the quads that a thread keeps in registers. A general kernel keeps only those
    // of one turn of its loop.
    is_slow |= pass.kernel.specializations[shader::kQuadsId] > uint64_t{4} * tuning.lap_loads;
  }
  if (fresh_count == 0) return true;
  // A layer's first size counts as one kernel, however many its passes need.
  const size_t needed = count_ == 0 ? 1 : count_ + fresh_count;
  if (needed > std::min<size_t>(tuning.fitted_kernels, admitted_.size())) return false;
  if (may_defer && is_slow && std::exchange(deferred_, fresh[0]) != fresh[0]) return false;
  for (const size_t hash : std::span(fresh).first(fresh_count)) admitted_[count_++] = hash;
  return true;
}

}  // namespace vknorm
