// The CPU time of a warm Layer::forward in the core: checks, planning and the pipeline's lookup.

#include <benchmark/benchmark.h>

#include <iostream>

#include "workload.h"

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

/// With `changing`, no call has the row count of the one before.
void time_forward(benchmark::State& state, const std::shared_ptr<Device>& device, const SuiteCase& suite_case,
                  bool changing) {
  const Result<Layer> layer = Workload::make(suite_case, DType::f16, Variant::plain)->make_layer(device);
  constexpr uint64_t kRoom = uint64_t{1} << 40;
  std::vector<Operands> calls(changing ? 3 : 1);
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
}  // namespace vknorm::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const auto device = vknorm::open_device();
  if (!device.ok()) {
    std::cerr << "perf_forward: " << device.status().message() << '\n';
    return 1;
  }
  for (const vknorm::bench::SuiteCase& suite_case : vknorm::bench::standard_suite()) {
    for (const bool changing : {false, true}) {
      const std::string name = suite_case.name + (changing ? "/changing" : "/same");
      // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what is registered.
      benchmark::RegisterBenchmark(name.c_str(), vknorm::bench::time_forward, *device, suite_case, changing);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
}
