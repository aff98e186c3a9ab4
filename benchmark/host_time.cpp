#include "host_time.h"

#include <benchmark/benchmark.h>

namespace vknorm::bench {
namespace {

/// Leaves out the driver's part, which the library cannot change.
class IdleRecorder : public Recorder {
 public:
  explicit IdleRecorder(Backend& backend) : backend_(backend) {}

  Backend& backend() override { return backend_; }
  Status record(PipelineHandle /*pipeline*/, const Dispatch& /*dispatch*/) override { return {}; }

 private:
  Backend& backend_;
};

/// The calls take turns among this many row counts. With three, no call finds its plan in the layer's cache.
void time_forward(benchmark::State& state, const std::shared_ptr<Device>& device, const SuiteCase& suite_case,
                  size_t row_counts) {
  const auto workload = Workload::make(suite_case, DType::f16, Variant::plain);
  if (!workload) return state.SkipWithError("it has no plain variant");
  const Result<Layer> layer = workload->make_layer(device);
  constexpr uint64_t kRoom = uint64_t{1} << 40;
  std::vector<Operands> calls(row_counts);
  Dims shape = suite_case.shape;
  for (Operands& call : calls) {
    call.input = dense_tensor(DType::f16, shape, {.handle = 1, .size = kRoom});
    call.output = dense_tensor(DType::f16, shape, {.handle = 2, .size = kRoom});
    call.scratch = {.handle = 3, .size = kRoom};
    shape[0] += 1;
  }
  IdleRecorder recorder(*device);
  Status status = layer.status();
  for (const Operands& call : calls) status = status.ok() ? layer->prepare(call) : status;
  for (size_t index = 0; status.ok() && state.KeepRunning(); ++index)
    status = layer->forward(recorder, calls[index % calls.size()]);
  if (!status.ok()) state.SkipWithError(status.message().c_str());
}

}  // namespace

void print_host_times(const std::shared_ptr<Device>& device, const std::vector<SuiteCase>& cases) {
  for (const SuiteCase& suite_case : cases) {
    // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what is registered.
    benchmark::RegisterBenchmark((suite_case.name + "/same").c_str(), time_forward, device, suite_case,
                                 size_t{1});
    benchmark::RegisterBenchmark((suite_case.name + "/changing").c_str(), time_forward, device, suite_case,
                                 size_t{3});
    // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
}

}  // namespace vknorm::bench
