#pragma once

#include <memory>
#include <mutex>

#include "layer/call.h"
#include "layer/fitted_kernels.h"
#include "layer/repeated_call.h"

namespace vknorm {

/// Plans, compiles and records the programs of one operation on one device. It remembers which fitted kernels
/// it has compiled, and caches its latest call. Thread-safe.
class VKNORM_INTERNAL_API Runner {
 public:
  Runner(const Operation& operation, std::shared_ptr<Backend> backend)
      : operation_(operation), backend_(std::move(backend)) {}

  const Operation& operation() const { return operation_; }

  /// Compiles the pipelines that `record` would use.
  Status prepare(const Program& program);

  /// Records the call, or nothing if it fails.
  Status record(Recorder& recorder, const Program& program);

 private:
  class Planning;

  Operation operation_;
  std::shared_ptr<Backend> backend_;
  FittedKernels fitted_;
  std::mutex mutex_;
  RepeatedCall latest_;  ///< Guarded by `mutex_`.
};

}  // namespace vknorm
