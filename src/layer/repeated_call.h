// A model repeats each call with other buffers. Planning it again would be most of what it costs the host.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernel/kernel.h"
#include "layer/call.h"

namespace vknorm {

/// A layer's latest call and, once that has come twice in a row, its dispatches. Not thread-safe.
class RepeatedCall {
 public:
  /// Makes this the latest call, and returns whether `replay` can record it.
  bool note(const DeviceProfile& profile, const Program& program);

  /// Takes the dispatches of a call that could not be replayed, in their order.
  void keep(PipelineHandle pipeline, const Dispatch& dispatch);

  Status replay(Recorder& recorder);

 private:
  struct Kept {
    PipelineHandle pipeline = nullptr;
    std::array<uint8_t, kMaxBindings> buffers{};  ///< Of each binding, as indices into `handles_`.
    Dispatch dispatch;
    Kernel kernel;
  };

  uint8_t index_of(uint64_t handle);

  /// All that a plan depends on. Of handles, that is only which are equal.
  std::array<uint64_t, 16 + kMaxSlots*(2 * kMaxRank + 9) + 2 * Steps::kCapacity> words_{};
  std::array<uint64_t, 2 + kMaxSlots> handles_{};
  size_t handle_count_ = 0;
  bool is_repeat_ = false;
  bool is_complete_ = false;
  size_t kept_count_ = 0;
  std::array<Kept, 3> kept_;  ///< A call with more is so large that planning does not count.
};

}  // namespace vknorm
