// One workload under one tuning: compiled, checked and timed.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arena.h"
#include "kernel/kernel.h"
#include "workload.h"

namespace vknorm::bench {

struct Trial {
  Workload* workload = nullptr;
  std::string tuning;  ///< Changes to the device's own, as parse_tuning reads them.

  // Set by prepare_all.
  Status status;
  std::shared_ptr<Device> device;
  std::optional<Layer> layer;
  std::vector<Kernel> kernels;  ///< One for each dispatch.
  std::vector<std::array<uint32_t, 3>> grids;
  std::string path;       ///< Such as "norm/whole 512".
  double compile_ms = 0;  ///< Of the first call, so 0 for pipelines that another trial has made.
};

struct Measurement {
  double microseconds = 0;
  double max_error = 0;
};

/// Compiles, and computes the references, on every core: that takes longer than the timing. The trials of
/// one workload are adjacent. Those not begun by the deadline fail.
void prepare_all(
    const std::shared_ptr<Device>& device, const Arena& arena, std::vector<Trial>& trials,
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max());

Result<Measurement> measure(Arena& arena, const Trial& trial);

bool is_accurate(const Measurement& measured, DType type);

}  // namespace vknorm::bench
