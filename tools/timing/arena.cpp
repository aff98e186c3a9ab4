#include "arena.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <limits>
#include <vector>

#include "base/errors.h"
#include "base/sizes.h"
#include "kernel/kernel.h"
#include "shaders.inc"

namespace vknorm::bench {
namespace {

constexpr int kPulseCalls = 400;
constexpr int kFirstPulses = 100;

/// The sign, the two lowest bits of the exponent and the fraction are random.
struct RandomFormat {
  uint32_t random_bits;
  uint32_t fixed_bits;
  int fraction_bits;
};
constexpr std::array<RandomFormat, 3> kRandomFormats = {
    {{0x81ffffff, 0x3e000000, 23}, {0x8fff8fff, 0x30003000, 10}, {0x81ff81ff, 0x3e003e00, 7}}};

uint32_t random_word(int64_t index) {
  uint32_t word = static_cast<uint32_t>(index + 1) * 0x9e3779b1U;
  word = (word ^ (word >> 15)) * 0x85ebca6bU;
  word = (word ^ (word >> 13)) * 0xc2b2ae35U;
  return word ^ (word >> 16);
}

struct Stream {
  uint32_t threads;
  uint32_t loads;
  const RandomFormat* fill = nullptr;
};

Status record_stream(Recorder& recorder, const Stream& stream, const Buffer& from, const Buffer& to,
                     uint64_t bytes) {
  const DeviceProfile& profile = recorder.backend().profile();
  Kernel kernel{.module = &embedded::stream,
                .local_size = stream.threads,
                .binding_count = 2,
                .push_count = 4,
                .specialization_count = 3};
  kernel.specializations = {stream.loads, stream.threads, stream.fill != nullptr ? 1U : 0U};
  const Result<PipelineHandle> pipeline = recorder.backend().pipeline(kernel);
  VKNORM_TRY(pipeline.status());

  const uint64_t end = (bytes + 15) / 16 * 16;
  const uint64_t piece = std::bit_floor(profile.max_binding_bytes);
  for (uint64_t offset = 0; offset < end; offset += piece) {
    const uint64_t size = std::min(piece, end - offset);
    const auto vectors = static_cast<uint32_t>(size / 16);
    const int64_t workgroups = ceil_div(vectors, int64_t{stream.threads} * stream.loads);
    const int64_t layers = ceil_div(workgroups, profile.max_grid[0]);
    Dispatch dispatch{.kernel = &kernel};
    dispatch.grid = {static_cast<uint32_t>(ceil_div(workgroups, layers)), static_cast<uint32_t>(layers), 1};
    const RandomFormat format = stream.fill != nullptr ? *stream.fill : RandomFormat{};
    dispatch.push_constants = {vectors, static_cast<uint32_t>(offset / 4), format.random_bits,
                               format.fixed_bits};
    dispatch.bindings[0] = {{from.range().handle, offset, size}, "input", false};
    dispatch.bindings[1] = {{to.range().handle, offset, size}, "output", true};
    VKNORM_TRY(recorder.record(*pipeline, dispatch));
  }
  return {};
}

Result<std::unique_ptr<CommandList>> record_chain(Device& device, const Step& step, int calls) {
  Result<std::unique_ptr<CommandList>> chain = device.create_command_list();
  VKNORM_TRY(chain.status());
  for (int call = 0; call < calls; ++call) VKNORM_TRY(step(**chain, call % 2));
  return chain;
}

}  // namespace

double plain_median(int repetitions, const std::function<double()>& measure) {
  std::vector<double> values(static_cast<size_t>(repetitions));
  std::ranges::generate(values, measure);
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double random_element(DType type, int64_t address) {
  const int fraction_bits = kRandomFormats[static_cast<size_t>(type)].fraction_bits;
  const bool wide = type == DType::f32;
  const uint32_t bits = wide ? random_word(address) : random_word(address / 2) >> (address % 2 * 16);
  const uint32_t one = 1U << fraction_bits;
  const double size =
      static_cast<double>((one | (bits & (one - 1))) << ((bits >> fraction_bits) & 3)) / one / 8;
  return (bits & (wide ? 0x80000000 : 0x8000)) != 0 ? -size : size;
}

Result<Arena> Arena::create(std::shared_ptr<Device> device, uint64_t side_bytes, const Effort& effort) {
  Arena arena;
  arena.effort_ = effort;
  for (std::unique_ptr<Buffer>& side : arena.sides_) {
    Result<std::unique_ptr<Buffer>> buffer = device->create_buffer(side_bytes);
    VKNORM_TRY(buffer.status());
    side = *std::move(buffer);
  }
  Result<std::unique_ptr<CommandList>> list = device->create_command_list();
  VKNORM_TRY(list.status());
  arena.fill_list_ = *std::move(list);
  const Step tiny_copy = [&](Recorder& recorder, int from) {
    return record_stream(recorder, {128, 1}, arena.side(from), arena.side(1 - from), 16);
  };
  list = record_chain(*device, tiny_copy, kPulseCalls);
  VKNORM_TRY(list.status());
  arena.pulse_ = *std::move(list);
  if (device->profile().kind != DeviceKind::software) {
    for (int pulse = 0; pulse < kFirstPulses; ++pulse) VKNORM_TRY(arena.is_at_full_clock().status());
  }
  arena.device_ = std::move(device);
  return arena;
}

Result<BufferRange> Arena::scratch(uint64_t bytes) {
  if (!scratch_ || scratch_->range().size < bytes) {
    Result<std::unique_ptr<Buffer>> buffer = device_->create_buffer(bytes);
    VKNORM_TRY(buffer.status());
    scratch_ = *std::move(buffer);
  }
  return scratch_->range();
}

Status Arena::run_chain(CommandList& chain, DType type, uint64_t bytes) {
  VKNORM_TRY(fill(type, bytes));
  return chain.submit();
}

Status Arena::fill(DType type, uint64_t bytes) {
  VKNORM_TRY(fill_list_->reset());
  const Stream stream = {128, 4, &kRandomFormats[static_cast<size_t>(type)]};
  VKNORM_TRY(record_stream(*fill_list_, stream, side(1), side(0), bytes));
  return fill_list_->submit();
}

Status Arena::run_once(Device& device, DType type, uint64_t bytes, const Step& step) {
  // What an earlier case left in the output must not pass for this one's result.
  const Step spoil_then_step = [&](Recorder& recorder, int first_side) {
    VKNORM_TRY(record_stream(recorder, {128, 4}, side(0), side(1), bytes));
    return step(recorder, first_side);
  };
  const Result<std::unique_ptr<CommandList>> chain = record_chain(device, spoil_then_step, 1);
  VKNORM_TRY(chain.status());
  return run_chain(**chain, type, bytes);
}

Result<bool> Arena::is_at_full_clock() {
  VKNORM_TRY(pulse_->submit());
  const Result<double> pulse = pulse_->elapsed_microseconds();
  VKNORM_TRY(pulse.status());
  if (best_pulse_ == 0 || *pulse < best_pulse_) best_pulse_ = *pulse;
  return *pulse < 1.03 * best_pulse_;
}

/// A driver slows a GPU that idles while the host compiles or checks, and takes a while to speed it up.
Status Arena::raise_clock() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (std::chrono::steady_clock::now() < deadline) {
    const Result<bool> full = is_at_full_clock();
    if (!full.ok() || *full) return full.status();
  }
  best_pulse_ = 0;  // The earlier clock is out of reach, as on a hot phone.
  return {};
}

Result<double> Arena::time(Device& device, DType type, uint64_t bytes, const Step& step) {
  if (device.profile().kind == DeviceKind::software) return time_chains(device, type, bytes, step);
  for (int attempt = 1;; ++attempt) {
    VKNORM_TRY(raise_clock());
    Result<double> time = time_chains(device, type, bytes, step);
    const Result<bool> held = is_at_full_clock();
    VKNORM_TRY(held.status());
    if (!time.ok() || *held || attempt == 3) return time;
  }
}

Result<double> Arena::time_chains(Device& device, DType type, uint64_t bytes, const Step& step) {
  Status failure;
  const auto microseconds_each = [&](CommandList& chain, int calls) {
    const Status ran = run_chain(chain, type, bytes);
    const Result<double> elapsed = ran.ok() ? chain.elapsed_microseconds() : ran;
    if (!elapsed.ok()) failure = elapsed.status();
    return elapsed.ok() ? *elapsed / calls : 0;
  };
  const bool software = device.profile().kind == DeviceKind::software;
  int calls = 2;
  Result<std::unique_ptr<CommandList>> chain = record_chain(device, step, calls);
  VKNORM_TRY(chain.status());
  microseconds_each(**chain, calls);  // The first run includes a driver's one-time work.
  if (!software) {
    const double pairs = effort_.chain_microseconds / 2 / std::max(microseconds_each(**chain, calls), 1.0);
    calls = 2 * std::max(static_cast<int>(pairs), 4);
    chain = record_chain(device, step, calls);
    VKNORM_TRY(chain.status());
  }
  const double median =
      effort_.median(software ? 3 : effort_.chains, [&] { return microseconds_each(**chain, calls); });
  VKNORM_TRY(failure);
  return median;
}

Result<double> Arena::time_copy(uint64_t bytes) {
  double best = std::numeric_limits<double>::infinity();
  for (const Stream& stream : {Stream{128, 1}, {128, 2}, {128, 4}, {256, 1}, {256, 2}, {512, 1}, {512, 2}}) {
    if (stream.threads > device_->profile().max_invocations) continue;
    const Result<double> time = this->time(*device_, DType::f32, bytes, [&](Recorder& recorder, int from) {
      return record_stream(recorder, stream, side(from), side(1 - from), bytes);
    });
    VKNORM_TRY(time.status());
    best = std::min(best, *time);
  }
  return best;
}

}  // namespace vknorm::bench
