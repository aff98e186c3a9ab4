// The device memory of a benchmark run, and the timing of chains of calls on it.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "vknorm/device.h"

namespace vknorm::bench {

/// Records one call that reads side 0 or 1 of the arena and, unless it is in place, writes the other.
using Step = std::function<Status(Recorder& recorder, int side)>;

/// What Arena::fill puts at this element: of either sign, and between 1/8 and 2 in size.
double random_element(DType type, int64_t address);

double plain_median(int repetitions, const std::function<double()>& measure);

struct Effort {
  double chain_microseconds = 2500;  ///< Long enough to hide the few that a chain takes to start.
  int chains = 7;
  double (*median)(int repetitions, const std::function<double()>& measure) = plain_median;
};

class Arena {
 public:
  static Result<Arena> create(std::shared_ptr<Device> device, uint64_t side_bytes, const Effort& effort);

  const Buffer& side(int index) const { return *sides_[static_cast<size_t>(index)]; }

  /// Grows as needed, which invalidates earlier ranges.
  Result<BufferRange> scratch(uint64_t bytes);

  /// Fills the start of side 0 with random elements, and runs `step` on it once.
  Status run_once(Device& device, DType type, uint64_t bytes, const Step& step);

  /// Microseconds a call, by GPU timestamps around a chain in which each call reads what the last wrote:
  /// the median of several chains, each on fresh random data.
  Result<double> time(Device& device, DType type, uint64_t bytes, const Step& step);

  /// The time of the best of several launch shapes of a copy.
  Result<double> time_copy(uint64_t bytes);

 private:
  Status fill(DType type, uint64_t bytes);
  Result<bool> is_at_full_clock();
  Status raise_clock();
  Result<double> time_chains(Device& device, DType type, uint64_t bytes, const Step& step);
  Status run_chain(CommandList& chain, DType type, uint64_t bytes);

  std::shared_ptr<Device> device_;
  Effort effort_;
  std::array<std::unique_ptr<Buffer>, 2> sides_;
  std::unique_ptr<Buffer> scratch_;
  std::unique_ptr<CommandList> fill_list_;
  std::unique_ptr<CommandList> pulse_;  ///< Tiny copies, whose time follows the GPU's clock.
  double best_pulse_ = 0;
};

}  // namespace vknorm::bench
