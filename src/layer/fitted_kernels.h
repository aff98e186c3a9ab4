// A fitted kernel is compiled for one size of group. A general kernel takes any size, and gives the same bits
// more slowly. If every size got a fitted kernel, a layer whose input keeps changing would compile without
// end. So only its first few sizes do.
#pragma once

#include <array>
#include <cstddef>
#include <mutex>

#include "plan/common/pass.h"

namespace vknorm {

/// The fitted kernels that one layer has been allowed so far. Thread-safe.
class FittedKernels {
 public:
  /// Whether to run this plan's fitted kernels. If not, the caller plans again for general ones. With
  /// `may_defer`, a kernel that is slow to compile is admitted only when it is asked for twice in a row.
  bool admit(const Plan& plan, const DeviceProfile& profile, bool may_defer);

 private:
  std::mutex mutex_;
  std::array<size_t, 16> admitted_{};  ///< Hashes of kernels. A collision only costs one more pipeline.
  size_t count_ = 0;
  size_t deferred_ = 0;  ///< The hash of the slow kernel that was last put off.
  /// Whether the admitted kernels use subgroups. If that changes, they are forgotten.
  bool subgroups_ = false;
};

}  // namespace vknorm
