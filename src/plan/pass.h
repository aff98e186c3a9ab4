// A plan is a few passes. A pass is one kernel over a numbered range of items; it is one dispatch unless
// its tensors exceed a binding or its workgroups the grid (dispatches.h).
#pragma once

#include <array>
#include <cstdint>

#include "kernel/kernel.h"
#include "kernel/modules.h"
#include "plan/access.h"
#include "plan/index_space.h"

namespace vknorm {

/// Mirrors the block in launch.glsl.
struct PushConstants {
  uint32_t first_item;
  uint32_t end_item;
  uint32_t row_length;
  uint32_t tile_count;
  uint32_t tile_magic;
  float factor;
  uint32_t partials_offset;
  uint32_t merged_offset;
  uint32_t group_channels;
  uint32_t channel_bound;
  std::array<uint32_t, 2> inner_sizes;
  std::array<uint32_t, 2> inner_magics;
  std::array<uint32_t, 3> outer_sizes;
  uint32_t outer_magic;
  std::array<uint32_t, shader::kPushedSlots> slots;
};
static_assert(sizeof(PushConstants) == kPushConstantWords * sizeof(uint32_t));

/// Lets a shader divide by multiplying (addressing.glsl).
uint32_t division_magic(int64_t divisor);

/// Which rows and positions an item touches (locate_tile in tile.glsl).
struct Items {
  int64_t count = 0;
  int64_t per_workgroup = 1;
  int64_t granule = 1;  ///< Dispatches are cut only at multiples of this.
  int64_t rows_each = 1;
  int64_t side_by_side = 1;
  int64_t tiles = 1;
  int64_t tile_positions = kMaxGroupElements;
  int64_t tile_margin = 0;  ///< How far peeling and edges reach beyond a tile.
};

struct Pass {
  // Leaves the index space to be filled in: clearing a plan's unused passes would cost more than planning.
  Pass() {}  // NOLINT(modernize-use-equals-default)

  const char* strategy;
  const char* reason;
  Kernel kernel;
  PushConstants push;
  IndexSpace space;
  Items items;
  PerOperand<uint8_t> end_alignment;  ///< Accesses touch whole blocks of this many bytes.
  PerOperand<uint8_t> offset_slots;   ///< Into PushConstants::slots.
  PerOperand<const char*> roles;
  bool statistics_by_group;  ///< The rows' numbering does not apply to mean and rstd.
  bool uses_partials;
  bool writes_partials;
  BufferRange partials;
};

class Plan {
 public:
  Plan() {}  // NOLINT(modernize-use-equals-default)

  /// A new pass over `space`, with nothing else decided.
  Pass& add_pass(const IndexSpace& space, const char* strategy, const char* reason);
  void drop_passes(size_t count) { count_ -= count; }

  const Pass* begin() const { return &storage_.passes[0]; }
  const Pass* end() const { return begin() + count_; }

  /// Uneven groups are two problems of up to three passes each.
  static constexpr size_t kMaxPasses = 6;

  uint64_t scratch_bytes = 0;

 private:
  union Uninitialized {
    Uninitialized() {}  // NOLINT(modernize-use-equals-default)
    std::array<Pass, kMaxPasses> passes;
  } storage_;
  size_t count_ = 0;
};

/// What any workgroup on the device must respect.
struct WorkgroupLimits {
  int64_t max_threads;  ///< A power of two.
  int64_t granule;      ///< A power of two that divides every local size.
  int64_t shared_bytes;
  Exchange exchange;  ///< The best that can be trusted.
};

WorkgroupLimits workgroup_limits(const DeviceProfile& profile);

/// Fills in what both kernels take: local size, quads, and the views and bindings of the first
/// `operand_count` operands.
Status describe_operands(const DeviceProfile& profile, const QuadLayout& layout, int64_t local_size,
                         int64_t quads, size_t operand_count, Pass& pass);

bool needs_16bit_storage(const DeviceProfile& profile, const IndexSpace& space);

inline void specialize(Pass& pass, uint32_t id, int64_t value) {
  pass.kernel.specializations[id] = static_cast<uint32_t>(value);
}

}  // namespace vknorm
