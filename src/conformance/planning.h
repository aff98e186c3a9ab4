// Plans a case without a GPU, for a device that exists only as a DeviceProfile.
#pragma once

#include "conformance/dispatch_spy.h"

namespace vknorm::conformance {

constexpr uint64_t kPlannedScratchHandle = 100;

/// Accepts every pipeline, upload and dispatch, and runs nothing.
class PaperDevice : public Backend, public Recorder {
 public:
  explicit PaperDevice(DeviceProfile profile) : profile_(std::move(profile)) {}

  const DeviceProfile& profile() const override { return profile_; }
  Result<PipelineHandle> pipeline(const Kernel& kernel) override { return kernel.module; }

  Result<std::shared_ptr<const BufferRange>> upload(const void* /*data*/, size_t bytes) override {
    uploads.push_back({kPlannedScratchHandle + 1 + uploads.size(), 0, bytes});
    return std::make_shared<const BufferRange>(uploads.back());
  }

  Backend& backend() override { return *this; }
  Status record(PipelineHandle /*pipeline*/, const Dispatch& /*dispatch*/) override { return {}; }

  std::vector<BufferRange> uploads;

 private:
  DeviceProfile profile_;
};

struct Planned {
  std::vector<SeenDispatch> dispatches;
  uint64_t scratch_bytes = 0;
  Operands operands;                 ///< As passed to `forward`, with the scratch.
  std::vector<BufferRange> uploads;  ///< Where the loaded weights went.
};

/// Narrows the device as the case says, and returns what the call records. It reports a device_failure if
/// Layer::scratch_bytes and Layer::forward disagree, or if a refused call records something.
Result<Planned> plan_case(const DeviceProfile& device, const Case& c, const Operands& operands);
Result<Planned> plan_case(const DeviceProfile& device, const Case& c);

}  // namespace vknorm::conformance
