// A model makes the same calls in every inference, often with other buffers. Planning is most of what a call
// costs the CPU, so a layer caches the dispatches of a call that repeats.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernel/kernel.h"
#include "layer/call.h"

namespace vknorm {

/// Remembers a layer's latest call. If the next one differs only in its buffers, its dispatches are kept, and
/// from the third on they are replayed without planning. Not thread-safe.
class RepeatedCall {
 public:
  /// Makes this the latest call, and returns whether `replay` can record it.
  bool note(const DeviceProfile& profile, const Program& program);

  /// Call this for each dispatch, in order, of a call that could not be replayed.
  void keep(PipelineHandle pipeline, const Dispatch& dispatch);

  Status replay(Recorder& recorder);

 private:
  struct Kept {
    PipelineHandle pipeline = nullptr;
    std::array<uint8_t, kMaxBindings> buffers{};  ///< Each binding's buffer, as an index into `handles_`.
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
  std::array<Kept, 3> kept_;  ///< A call with more dispatches is so large that its planning does not matter.
};

}  // namespace vknorm
