// Captures the dispatches that a layer records, and checks them against the case's expected path.
#pragma once

#include "conformance/case.h"
#include "kernel/kernel.h"

namespace vknorm::conformance {

struct SeenDispatch {
  Kernel kernel;
  std::string strategy;
  std::array<uint32_t, 3> grid{};
  std::vector<Binding> bindings;
  bool last = true;
  std::array<uint32_t, kMaxPushConstants> push_constants{};
  const char* reason = "";
};

/// Notes each dispatch and passes it on.
class DispatchSpy : public Recorder {
 public:
  explicit DispatchSpy(Recorder& target) : target_(target) {}

  Backend& backend() override { return target_.backend(); }
  Status record(PipelineHandle pipeline, const Dispatch& dispatch) override;

  const std::vector<SeenDispatch>& seen() const { return seen_; }

 private:
  Recorder& target_;
  std::vector<SeenDispatch> seen_;
};

/// Such as "norm/partial (norm_shared) x2, norm/apply (norm_shared)".
std::string to_string(const std::vector<SeenDispatch>& dispatches);

/// Whether a dispatch of the norm shader has a flag such as shader::kTakesLaps.
bool has_norm_flag(const SeenDispatch& dispatch, uint32_t flag);

/// Whether the device has, and its tuning uses, the features that a module's or strategy's name stands for.
bool can_run(const DeviceProfile& profile, std::string_view name);

/// Describes each way in which one call's dispatches are not the expected path.
std::vector<std::string> path_faults(const DeviceProfile& profile, const ExpectedPath& path,
                                     const std::vector<SeenDispatch>& dispatches);

}  // namespace vknorm::conformance
