// Decides which Hadamard stages run in registers, by shuffles and through shared memory
// (butterflies.glsl), for the transform itself and for one that ends a row program.
#pragma once

#include <cstdint>

#include "plan/common/pass.h"

namespace vknorm {

/// A workgroup's tile. Both counts are powers of two. A thread has at least kMinButterflyUnits, unless
/// shuffles can do all stages between threads. Shared memory has four bytes for each quad.
struct ButterflyTile {
  int64_t threads = 1;
  int64_t quads = 1;
  QuadLayout layout;
  uint32_t stages = 0;            ///< A mask over an element's number in the tile, lane bits included.
  int load_window = 0;            ///< No stage is above it.
  bool is_shared_anyway = false;  ///< A later step needs the tile in shared memory.
  bool keeps_window = false;      ///< Each thread must end with the quads that it loaded.
  bool padded = false;            ///< In shared memory, by a word for each thread. Not with pairs.
};

/// Sets the pass's butterfly constants, and returns the name of the widest exchange that they use.
const char* schedule_butterflies(const DeviceProfile& profile, Exchange exchange, const ButterflyTile& tile,
                                 Pass& pass);

constexpr int64_t kMinButterflyUnits = 4;

}  // namespace vknorm
