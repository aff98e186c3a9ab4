#pragma once

#include "kernel/kernel.h"

namespace vknorm::testing {

/// Counts dispatches and drops them.
class NullRecorder : public Recorder {
 public:
  explicit NullRecorder(Backend& backend) : backend_(backend) {}

  Backend& backend() override { return backend_; }

  Status record(PipelineHandle /*pipeline*/, const Dispatch& /*dispatch*/) override {
    ++count_;
    return {};
  }

  int count() const { return count_; }

 private:
  Backend& backend_;
  int count_ = 0;
};

}  // namespace vknorm::testing
