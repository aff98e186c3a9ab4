#include "copy_timer.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/errors.h"
#include "base/sizes.h"
#include "gpu_clock.h"
#include "ncnn_setup.h"
#include "random_weights.h"
#include "shaders.inc"
#include "timing.h"

namespace vknorm::compare {
namespace {

constexpr uint64_t kVectorBytes = 16;

/// Half of the traffic is read, and half is written.
uint64_t bytes_to_copy(uint64_t traffic) {
  return std::max<uint64_t>(traffic / 2 / kVectorBytes, 1) * kVectorBytes;
}

}  // namespace

Result<std::unique_ptr<CopyTimer>> CopyTimer::create(const ncnn::VulkanDevice& device,
                                                     uint64_t most_traffic) {
  auto timer = std::make_unique<CopyTimer>(device);
  VKNORM_LET(backend, plugin::NcnnBackend::create(&device, ncnn::Option(), /*probe=*/false));
  timer->backend_ = backend;
  for (const Launch launch : {Launch{128, 1}, {128, 2}, {128, 4}, {256, 1}, {256, 2}, {512, 1}, {512, 2}}) {
    if (launch.threads <= backend->profile().max_invocations) timer->launches_.push_back(launch);
  }
  const uint64_t bytes = bytes_to_copy(most_traffic);
  // Some GPUs move zeros faster than other data.
  ncnn::Mat values(static_cast<int>(bytes / kVectorBytes), static_cast<size_t>(kVectorBytes));
  if (values.empty()) return plugin::out_of_memory();
  std::mt19937 random;
  fill_random({static_cast<float*>(values), static_cast<size_t>(bytes / sizeof(float))}, -1, 1, random);
  ncnn::Option opt;
  opt.blob_vkallocator = &timer->memory_;
  opt.staging_vkallocator = &timer->staging_;
  timer->cmd_.record_clone(values, timer->source_, opt);
  timer->target_.create_like(values, &timer->memory_);
  if (timer->source_.empty() || timer->target_.empty()) return plugin::out_of_memory();
  for (const Launch& launch : timer->launches_) VKNORM_TRY(timer->record(launch, bytes));
  VKNORM_TRY(timer->submit());
  return timer;
}

Status CopyTimer::record(const Launch& launch, uint64_t bytes) {
  const DeviceProfile& profile = backend_->profile();
  Kernel kernel{.module = &embedded::stream,
                .local_size = launch.threads,
                .binding_count = 2,
                .push_count = 4,
                .specialization_count = 3};
  kernel.specializations = {launch.loads, launch.threads};
  VKNORM_LET(pipeline, backend_->pipeline(kernel));

  const uint64_t piece = std::bit_floor(profile.max_binding_bytes);
  for (uint64_t offset = 0; offset < bytes; offset += piece) {
    const uint64_t size = std::min(piece, bytes - offset);
    const auto vectors = static_cast<uint32_t>(size / kVectorBytes);
    const int64_t workgroups = ceil_div(vectors, int64_t{launch.threads} * launch.loads);
    const int64_t rows = ceil_div(workgroups, profile.max_grid[0]);
    Dispatch dispatch{.kernel = &kernel};
    dispatch.grid = {static_cast<uint32_t>(ceil_div(workgroups, rows)), static_cast<uint32_t>(rows), 1};
    dispatch.push_constants = {vectors};
    dispatch.bindings[0] = {{plugin::memory_of(source_).handle, offset, size}, "input", /*written=*/false};
    dispatch.bindings[1] = {{plugin::memory_of(target_).handle, offset, size}, "output", /*written=*/true};
    VKNORM_TRY(plugin::NcnnRecorder(*backend_, cmd_).record(pipeline, dispatch));
  }
  std::swap(source_, target_);
  return {};
}

Status CopyTimer::submit() {
  if (cmd_.submit_and_wait() == 0 && cmd_.reset() == 0) return {};
  return failure(StatusCode::device_failure, "ncnn could not run a copy");
}

Result<double> CopyTimer::time(uint64_t traffic) {
  const uint64_t bytes = bytes_to_copy(traffic);
  const size_t rounds = ncnn_setup::is_software(device_.info) ? 1 : 9;
  const auto copies = [&] {
    for (size_t round = 0; round < rounds; ++round) {
      for (const Launch& launch : launches_) VKNORM_TRY(record(launch, bytes));
    }
    return submit();
  };
  VKNORM_LET(times, time_commands(device_, copies, /*runs=*/1, /*seconds=*/0));

  // A copy that exceeds the device's largest binding takes several dispatches.
  const size_t pieces = times.dispatches.size() / (rounds * launches_.size());
  std::vector<std::vector<double>> by_launch(launches_.size(), std::vector<double>(rounds));
  for (size_t index = 0; index < times.dispatches.size(); ++index) {
    const size_t copy = index / pieces;
    by_launch[copy % launches_.size()][copy / launches_.size()] += times.dispatches[index];
  }
  double best = std::numeric_limits<double>::infinity();
  for (const std::vector<double>& samples : by_launch) best = std::min(best, median(samples));
  return best;
}

}  // namespace vknorm::compare
