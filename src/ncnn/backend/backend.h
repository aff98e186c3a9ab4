// vknorm's Backend and Recorder on ncnn's Pipeline and VkCompute.
#pragma once

#include <command.h>
#include <gpu.h>
#include <layer.h>
#include <pipeline.h>

#include "kernel/pipeline_cache.h"
#include "probe/probe.h"

/// As VKNORM_TRY, for ncnn's codes.
#define VKNORM_TRY_NCNN(call)                                                    \
  do {                                                                           \
    if (const int code_of_call = (call); code_of_call != 0) return code_of_call; \
  } while (false)

namespace vknorm {
struct Operands;
}

namespace vknorm::plugin {

struct FusedCall;

/// Is told whose work the plugin is about to record. `vknorm-ncnn-compare --profile` and the tests set one.
struct Observer {
  virtual ~Observer() = default;
  virtual void begin_layer(const ncnn::Layer& layer) = 0;  ///< One of ncnn's, which the plugin runs itself.
  virtual void begin_call(const ncnn::Layer& layer, const Operands& operands) = 0;
  virtual void begin_call(const std::string& fusion, const FusedCall& call) = 0;
  virtual void recorded(const Dispatch& dispatch) = 0;  ///< Of the latest call.
};

inline Observer* observer = nullptr;

/// Writes to ncnn's log.
void log_error(const std::string& message);

/// Logs the cause, and returns ncnn's code for a failure.
inline int refuse(const std::string& cause) {
  log_error(cause);
  return -1;
}

/// Logs under the layer's name.
void log_error(const ncnn::Layer& layer, const std::string& message);

/// Logs a failure in that way. Returns ncnn's code for `status`.
int log_status(const ncnn::Layer& layer, const Status& status);

inline Status out_of_memory() {
  return {StatusCode::device_failure, "out of memory"};
}

inline bool is_out_of_memory(const Status& status) {
  return status.message() == out_of_memory().message();
}

/// The device as ncnn has opened it, less the features that `opt` turns off.
DeviceProfile profile_of(const ncnn::GpuInfo& info, const ncnn::Option& opt);

/// For profile_of from now on. It fails, and changes nothing, unless the file suits one of ncnn's GPUs.
Status set_tuning_file(const std::string& path);

/// From the start of `blob` to the end of its allocation. The handle is ncnn's record of that allocation.
BufferRange memory_of(const ncnn::VkMat& blob);

/// Stands for a blob's memory while a pipeline is compiled ahead. A call in place needs a pipeline of its
/// own. -1 stands for weights that are not uploaded yet.
inline BufferRange future_memory(int blob) {
  return {.handle = static_cast<uint64_t>(blob + 2), .size = UINT64_MAX};
}

/// ncnn hands out memory that commands still in flight may be using, and relies on the barrier of a layer's
/// input to wait for them. That input may need no barrier, so this makes the new blob's own barrier wait.
void await_earlier_users(const ncnn::VkMat& fresh);

/// What the layers of all nets with one device and the same features share. It holds no Vulkan object.
struct DeviceState {
  explicit DeviceState(DeviceProfile given) : profile(std::move(given)) {}

  GuardedProfile profile;
  PipelineCache<std::vector<uint32_t>> spirv;
};

/// Each layer has its own, from create_pipeline to destroy_pipeline. Its pipelines belong to one of ncnn's
/// caches, which shares them between layers, and which the app may clear once those layers are done.
class NcnnBackend final : public Backend {
 public:
  /// With the cache of `opt`. The first of those that share a DeviceState vets the subgroups.
  static Result<std::shared_ptr<NcnnBackend>> create(const ncnn::VulkanDevice* device,
                                                     const ncnn::Option& opt, bool probe,
                                                     const Tuning* tuning = nullptr);

  /// A null `cache` is the device's own.
  NcnnBackend(const ncnn::VulkanDevice* device, std::shared_ptr<DeviceState> state,
              const ncnn::PipelineCache* cache = nullptr)
      : device_(device), state_(std::move(state)), cache_(cache ? cache : device->get_pipeline_cache()) {}

  /// Leaves the subgroup path if the driver is known to crash on it or, with `probe`, gets it wrong. It
  /// submits and waits, so it belongs to set-up.
  Status vet_subgroups(bool probe);

  const DeviceProfile& profile() const override { return state_->profile.get(); }
  void distrust_subgroups(const std::string& reason) override;
  Result<PipelineHandle> pipeline(const Kernel& kernel) override;
  Result<std::shared_ptr<const BufferRange>> upload(const void* data, size_t bytes) override;

  const DeviceState& state() const { return *state_; }

  /// How many dispatches have been recorded so far.
  uint64_t dispatch_count() const { return dispatch_count_.load(std::memory_order_relaxed); }

 private:
  friend class NcnnRecorder;

  Result<std::unique_ptr<ncnn::Pipeline>> compile(const Kernel& kernel) const;
  Status run_probe(PipelineHandle pipeline, Dispatch dispatch, std::vector<uint32_t>& words);

  const ncnn::VulkanDevice* device_;
  std::shared_ptr<DeviceState> state_;
  const ncnn::PipelineCache* cache_;
  PipelineCache<std::unique_ptr<ncnn::Pipeline>> pipelines_;
  std::atomic<uint64_t> dispatch_count_ = 0;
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
