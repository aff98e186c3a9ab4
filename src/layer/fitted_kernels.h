// Which sizes of a layer get kernels of their own. The rest run general ones, which give the same bits.
#pragma once

#include <array>
#include <cstddef>
#include <mutex>

#include "plan/common/pass.h"

namespace vknorm {

/// Thread-safe.
class FittedKernels {
 public:
  /// Whether to run this fitted plan. With `may_defer`, one that is slow to compile must come twice in a row.
  bool admit(const Plan& plan, const DeviceProfile& profile, bool may_defer);

 private:
  std::mutex mutex_;
  std::array<size_t, 16> admitted_{};  ///< Hashes. A collision only costs a pipeline.
  size_t count_ = 0;
  size_t deferred_ = 0;
  bool subgroups_ = false;  ///< Of the admitted ones, which are useless once the device loses them.
};

}  // namespace vknorm
