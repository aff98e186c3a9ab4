// vknorm's Backend and Recorder on ncnn's Pipeline and VkCompute.
#pragma once

#include <atomic>
#include <memory>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include <command.h>
#include <gpu.h>
#include <option.h>
#include <pipeline.h>

#include "kernel/kernel.h"
#include "probe/probe.h"

namespace vknorm::plugin {

/// Writes to ncnn's log.
void log_error(const std::string& message);

/// The device as ncnn has opened it, less the features that `opt` turns off.
DeviceProfile profile_of(const ncnn::GpuInfo& info, const ncnn::Option& opt);

/// From the start of `blob` to the end of its allocation. The handle is ncnn's record of that allocation.
BufferRange memory_of(const ncnn::VkMat& blob);

class NcnnBackend final : public Backend {
 public:
  /// The one backend of all layers, in any net, with this device and these features. It ends with the last
  /// of them, and so never outlives the device.
  static Result<std::shared_ptr<NcnnBackend>> shared(const ncnn::VulkanDevice* device,
                                                     const ncnn::Option& opt, bool probe);

  NcnnBackend(const ncnn::VulkanDevice* device, DeviceProfile profile);

  /// Leaves the subgroup path if the driver is known to crash on it or, with `probe`, gets it wrong. It
  /// submits and waits, so it belongs to set-up.
  Status vet_subgroups(bool probe);

  const DeviceProfile& profile() const override { return profile_.get(); }
  void distrust_subgroups(const std::string& reason) override;
  Result<PipelineHandle> pipeline(const Kernel& kernel) override;
  Result<std::shared_ptr<const BufferRange>> upload(const void* data, size_t bytes) override;

  /// The kernels that have a pipeline so far.
  std::vector<Kernel> kernels() const;

  /// How many dispatches have been recorded so far.
  uint64_t dispatch_count() const { return dispatch_count_.load(std::memory_order_relaxed); }

  /// Dispatch::strategy of the latest of them.
  const char* last_strategy() const { return last_strategy_.load(std::memory_order_relaxed); }

 private:
  friend class NcnnRecorder;

  Status run_probe(PipelineHandle pipeline, Dispatch dispatch, std::vector<uint32_t>& words);

  const ncnn::VulkanDevice* device_;
  GuardedProfile profile_;
  mutable std::shared_mutex mutex_;
  std::unordered_map<Kernel, std::unique_ptr<ncnn::Pipeline>, KernelHash> pipelines_;
  std::atomic<uint64_t> dispatch_count_ = 0;
  std::atomic<const char*> last_strategy_ = "";
};

class NcnnRecorder final : public Recorder {
 public:
  NcnnRecorder(NcnnBackend& backend, ncnn::VkCompute& cmd) : backend_(&backend), cmd_(&cmd) {}

  Backend& backend() override { return *backend_; }
  Status record(PipelineHandle pipeline, const Dispatch& dispatch) override;

 private:
  NcnnBackend* backend_;
  ncnn::VkCompute* cmd_;
};

}  // namespace vknorm::plugin
