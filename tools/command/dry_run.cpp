#include "command/dry_run.h"

#include <memory>
#include <utility>

#include "host/describe.h"

namespace vknorm::command {
namespace {

class DryBackend final : public Backend, public Recorder {
 public:
  DryBackend(DeviceProfile profile, std::function<void(const Dispatch&)> visit)
      : profile_(std::move(profile)), visit_(std::move(visit)) {}

  const DeviceProfile& profile() const override { return profile_; }
  Result<PipelineHandle> pipeline(const Kernel& kernel) override { return kernel.module; }
  Result<std::shared_ptr<const BufferRange>> upload(const void* /*data*/, size_t bytes) override {
    return std::make_shared<const BufferRange>(made_up_range(bytes));
  }

  Backend& backend() override { return *this; }
  Status record(PipelineHandle /*pipeline*/, const Dispatch& dispatch) override {
    visit_(dispatch);
    return {};
  }

  /// Counts down, as `describe` counts up.
  BufferRange made_up_range(uint64_t bytes) { return {next_handle_--, 0, bytes}; }

 private:
  DeviceProfile profile_;
  std::function<void(const Dispatch&)> visit_;
  uint64_t next_handle_ = UINT64_MAX;
};

}  // namespace

Result<uint64_t> dry_run(const DeviceProfile& profile, const conformance::Operation& operation,
                         const HostCall& call, const std::function<void(const Dispatch&)>& visit) {
  const auto backend = std::make_shared<DryBackend>(profile, visit);
  Layer layer = conformance::make_layer(operation);
  if (Status status = layer.create_pipeline(backend); !status.ok()) return status;
  auto operands = describe(layer, call);
  if (!operands.ok()) return operands.status();
  auto scratch_bytes = layer.scratch_bytes(profile, *operands);
  if (!scratch_bytes.ok()) return scratch_bytes;
  if (*scratch_bytes != 0) operands->scratch = backend->made_up_range(*scratch_bytes);
  if (Status status = layer.forward(*backend, *operands); !status.ok()) return status;
  return scratch_bytes;
}

}  // namespace vknorm::command
