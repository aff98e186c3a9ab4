#include "trial.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "base/errors.h"

namespace vknorm::bench {
namespace {

/// Notes what a call would record.
class PathRecorder : public Recorder {
 public:
  explicit PathRecorder(Trial& trial) : trial_(trial) {}

  Backend& backend() override { return *trial_.device; }

  Status record(PipelineHandle /*pipeline*/, const Dispatch& dispatch) override {
    trial_.kernels.push_back(*dispatch.kernel);
    trial_.grids.push_back(dispatch.grid);
    trial_.path = std::string(dispatch.strategy) + " " + std::to_string(dispatch.kernel->local_size);
    return {};
  }

 private:
  Trial& trial_;
};

Status compile(const std::shared_ptr<Device>& device, const Arena& arena, Trial& trial) {
  DeviceProfile profile = device->profile();
  if (trial.workload->variant == Variant::no_subgroups) profile.subgroups = false;
  const Result<Tuning> tuning = parse_tuning(trial.tuning, profile.tuning);
  VKNORM_TRY(tuning.status());
  profile.tuning = *tuning;
  const Result<std::shared_ptr<Device>> tuned = device->with_profile(profile);
  VKNORM_TRY(tuned.status());
  trial.device = *tuned;
  Result<Layer> layer = trial.workload->make_layer(trial.device);
  VKNORM_TRY(layer.status());
  trial.layer = *std::move(layer);

  Operands operands = trial.workload->operands(arena, 0);
  operands.scratch = {.handle = 1, .size = uint64_t{1} << 42};  // Never touched.
  PathRecorder recorder(trial);
  const auto start = std::chrono::steady_clock::now();
  Status status = trial.layer->forward(recorder, operands);
  trial.compile_ms =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  return status;
}

void on_all_cores(size_t count, const std::function<void(size_t)>& job) {
  std::atomic<size_t> next = 0;
  std::vector<std::thread> threads(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (size_t index = next++; index < count; index = next++) job(index);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace

void prepare_all(const std::shared_ptr<Device>& device, const Arena& arena, std::vector<Trial>& trials,
                 std::chrono::steady_clock::time_point deadline) {
  for (Trial& trial : trials) trial.status = trial.workload->upload(*device);
  on_all_cores(trials.size(), [&](size_t index) {
    if (!trials[index].status.ok()) return;
    trials[index].status = std::chrono::steady_clock::now() > deadline
                               ? unsupported("out of time")
                               : compile(device, arena, trials[index]);
  });
  std::vector<Workload*> accepted;
  for (const Trial& trial : trials) {
    if (trial.status.ok() && (accepted.empty() || accepted.back() != trial.workload))
      accepted.push_back(trial.workload);
  }
  on_all_cores(accepted.size(), [&](size_t index) { accepted[index]->compute_reference(arena); });
}

Result<Measurement> measure(Arena& arena, const Trial& trial) {
  VKNORM_TRY(trial.status);
  Workload& workload = *trial.workload;
  std::array<Operands, 2> operands = {workload.operands(arena, 0), workload.operands(arena, 1)};
  const Result<uint64_t> scratch_bytes = trial.layer->scratch_bytes(trial.device->profile(), operands[0]);
  VKNORM_TRY(scratch_bytes.status());
  const Result<BufferRange> scratch = arena.scratch(*scratch_bytes);
  VKNORM_TRY(scratch.status());
  operands[0].scratch = operands[1].scratch = *scratch;
  const Step step = [&](Recorder& recorder, int side) {
    return trial.layer->forward(recorder, operands[static_cast<size_t>(side)]);
  };

  const Result<double> time = arena.time(*trial.device, workload.type, workload.bytes(), step);
  VKNORM_TRY(time.status());
  VKNORM_TRY(arena.run_once(*trial.device, workload.type, workload.bytes(), step));
  const Result<double> error = workload.max_error(arena);
  VKNORM_TRY(error.status());
  return Measurement{*time, *error};
}

bool is_accurate(const Measurement& measured, DType type) {
  constexpr std::array kMaxErrors = {1e-5, 1e-3, 8e-3};
  return measured.max_error <= kMaxErrors[static_cast<size_t>(type)];
}

}  // namespace vknorm::bench
