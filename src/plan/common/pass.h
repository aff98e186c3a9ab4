// A plan is a few passes. A pass is one kernel over a numbered range of items; it is one dispatch unless
// its tensors exceed a binding or its workgroups the grid (dispatches.h).
#pragma once

#include <array>
#include <cstdint>

#include "kernel/kernel.h"
#include "kernel/modules.h"
#include "plan/common/access.h"
#include "plan/common/index_space.h"

namespace vknorm {

/// Lets a shader divide by multiplying (addressing.glsl).
uint32_t division_magic(int64_t divisor);

/// An item is the work of one team. This says which rows and positions each item touches, as locate_tile in
/// tile.glsl numbers them.
struct Items {
  int64_t count = 0;
  int64_t per_workgroup = 1;
  int64_t indivisible = 1;  ///< Dispatches are cut only at multiples of this.
  int64_t rows_each = 1;
  int64_t side_by_side = 1;
  int64_t tiles = 1;
  int64_t tile_positions = kMaxGroupElements;
  int64_t tile_margin = 0;  ///< How far peeling and edges reach beyond a tile.
};

/// The bytes of one tile's summary for one row (partials.glsl).
constexpr int64_t kPartialBytes = 16;

/// A pass's use of scratch for the summaries of tiles.
struct Partials {
  BufferRange range;  ///< Empty for none.
  bool written = false;
  bool declared = false;  ///< The kernel has a binding for them. A general one does even if `range` is empty.
  uint64_t bytes_a_row = 0;  ///< If not 0, a dispatch needs only those of its own rows.
};

struct Pass {
  // Leaves the index space to be filled in: clearing a plan's unused passes would cost more than planning.
  Pass() {}  // NOLINT(modernize-use-equals-default)

  void specialize(uint32_t id, int64_t value) { kernel.specializations[id] = static_cast<uint32_t>(value); }

  /// Sets byte `index` of the constants that begin at `first_id`. Each byte is set only once.
  void specialize_byte(uint32_t first_id, uint32_t index, uint32_t value) {
    kernel.specializations[first_id + index / 4] |= value << (8 * (index % 4));
  }

  uint32_t byte(uint32_t first_id, uint32_t index) const {
    return kernel.specializations[first_id + index / 4] >> (8 * (index % 4)) & 255;
  }

  /// Adds a constant after the last, and returns its id.
  uint32_t append(uint32_t value) {
    kernel.specializations[kernel.specialization_count] = value;
    return kernel.specialization_count++;
  }

  /// Stores the number and returns its reference (shaders/constants.h). It is a push constant while there is
  /// room, and after that a constant of the kernel.
  uint32_t refer_to(int64_t number);

  void set_quantity(uint32_t which, int64_t number) {
    specialize_byte(shader::kQuantitiesId, which, refer_to(number));
  }

  const char* strategy;
  const char* reason;
  Kernel kernel;
  std::array<uint32_t, kMaxPushConstants> push{};
  IndexSpace space;
  Items items;
  int64_t first_cut;                 ///< The item after the first dispatch.
  PerSlot<uint8_t> end_alignment;    ///< Accesses touch whole blocks of this many bytes.
  bool statistics_by_group = false;  ///< Statistics are indexed by group, and not by row.
  bool has_general_form = false;     ///< Problem::general would replace its kernel.
  Partials partials;
};

constexpr uint32_t slot_id(size_t slot) {
  return shader::kFirstSlotId + shader::kIdsPerSlot * static_cast<uint32_t>(slot);
}

class Plan {
 public:
  Plan() {}  // NOLINT(modernize-use-equals-default)

  /// A new pass over the first `slots` operands of `space`, with nothing else decided.
  Pass& add_pass(const IndexSpace& space, size_t slots, const char* strategy, const char* reason);

  /// Forgets the passes from `end` on.
  void truncate(const Pass* end, uint64_t earlier_scratch_bytes) {
    count_ = static_cast<size_t>(end - begin());
    scratch_bytes = earlier_scratch_bytes;
  }

  const Pass* begin() const { return &storage_.passes[0]; }
  const Pass* end() const { return begin() + count_; }

  /// Uneven groups are planned in two parts, of up to three passes each.
  static constexpr size_t kMaxOwnPasses = 6;
  static constexpr size_t kMaxPasses = kMaxOwnPasses + 3;  ///< With those of a quantization.

  uint64_t scratch_bytes = 0;

 private:
  union Uninitialized {
    Uninitialized() {}  // NOLINT(modernize-use-equals-default)
    std::array<Pass, kMaxPasses> passes;
  } storage_;
  size_t count_ = 0;
};

/// The most bytes of one binding. Some drivers compute byte offsets in signed 32-bit arithmetic.
inline uint64_t binding_limit(const DeviceProfile& profile) {
  return std::min(profile.max_binding_bytes, uint64_t{1} << 31);
}

/// What any workgroup on the device must respect.
struct WorkgroupLimits {
  int64_t max_threads;  ///< A power of two.
  int64_t min_threads;  ///< A power of two that divides every local size.
  int64_t shared_bytes;
  Exchange exchange;  ///< The best that can be trusted.
};

WorkgroupLimits workgroup_limits(const DeviceProfile& profile);

/// Fills in what both kernels take: local size, quads, and each slot's view and binding.
Status describe_operands(const DeviceProfile& profile, const QuadLayout& layout, int64_t local_size,
                         int64_t quads, Pass& pass);

bool needs_16bit_storage(const DeviceProfile& profile, const IndexSpace& space);

}  // namespace vknorm
