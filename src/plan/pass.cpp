#include "plan/pass.h"

#include <algorithm>
#include <memory>

#include "base/errors.h"
#include "base/sizes.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

static_assert(kNormIdCount <= kMaxSpecializations && kHadamardIdCount <= kMaxSpecializations);

/// Covers the flags and the unused one-element arrays that every module declares, with their padding.
constexpr int64_t kFixedSharedBytes = 128;

uint32_t low_word(int64_t value) {
  return static_cast<uint32_t>(value);
}

/// Hands out the slots that hold a pass's offsets and strides.
class Slots {
 public:
  explicit Slots(Pass& pass) : pass_(pass) {}

  uint32_t take(int64_t value) {
    if (used_ < kPushedSlots) {
      pass_.push.slots[used_] = low_word(value);
    } else if (used_ < kPushedSlots + kBakedSlots) {
      specialize(pass_, kFirstBakedId + used_ - kPushedSlots, value);
    }
    return kFirstPushedSlot + used_++;
  }

  /// Adds the operands' slots for one axis to their words. Equal strides share a slot, and so share the
  /// address arithmetic.
  void add_axis(const PerOperand<int64_t>& strides, uint32_t byte, PerOperand<uint32_t>& words) {
    PerOperand<uint32_t> slots{};
    for (size_t operand = 0; operand < kOperandCount; ++operand) {
      const int64_t stride = strides[operand];
      if (stride == 0 || !pass_.space.has(operand)) continue;
      size_t twin = 0;
      while (twin < operand && (strides[twin] != stride || slots[twin] == 0)) ++twin;
      if (stride == 1 || stride == 4) {
        slots[operand] = stride == 1 ? 1 : 2;
      } else {
        slots[operand] = twin < operand ? slots[twin] : take(stride);
      }
      words[operand] |= slots[operand] << (8 * byte);
    }
  }

  bool overflowed() const { return used_ > kPushedSlots + kBakedSlots; }

 private:
  Pass& pass_;
  uint32_t used_ = 0;
};

Status describe_views(const DeviceProfile& profile, const QuadLayout& layout, size_t operand_count,
                      Pass& pass) {
  const IndexSpace& space = pass.space;
  Slots slots(pass);
  PerOperand<uint32_t> formats{};
  PerOperand<uint32_t> outer{};
  PerOperand<uint32_t> inner{};
  // Offsets change from dispatch to dispatch, so they go first, to be pushed.
  for (size_t operand = 0; operand < operand_count; ++operand) {
    if (!space.has(operand)) continue;
    const Storage& storage = space.storage[operand];
    const uint32_t access = choose_access(space, operand, layout);
    const uint32_t offset_slot = slots.take(0);
    pass.offset_slots[operand] = static_cast<uint8_t>(offset_slot - kFirstPushedSlot);
    formats[operand] = access << (8 * kAccessByte) | static_cast<uint32_t>(storage.type) << (8 * kTypeByte) |
                       offset_slot << (8 * kOffsetSlotByte);
    inner[operand] = (space.is_linear(operand) ? 1U : 0U) << (8 * kLinearByte);

    const bool by_halves = storage.type != DType::f32 && profile.storage_16bit;
    pass.end_alignment[operand] = access == kShifted ? 16 : (by_halves ? 2 : 4);
    if (round_up((storage.last + 1) * element_bytes(storage.type), pass.end_alignment[operand]) >
        storage.end_bytes) {
      return unsupported("this device has no 16-bit storage, so the memory of ", pass.roles[operand],
                         " must extend to a multiple of 4 bytes");
    }
  }
  const size_t outer_axes = std::max<size_t>(space.rows.count, pass.statistics_by_group ? 2 : 1);
  for (uint32_t axis = 0; axis < outer_axes; ++axis) slots.add_axis(space.rows[axis].strides, axis, outer);
  for (uint32_t axis = 0; axis < space.positions.count; ++axis) {
    slots.add_axis(space.positions[axis].strides, axis, inner);
  }
  slots.add_axis(space.pack_gaps, kPackSlotByte, formats);
  if (slots.overflowed()) {
    return unsupported("the tensors have too many different strides; give some of them the same layout");
  }
  for (uint32_t operand = 0; operand < operand_count; ++operand) {
    const uint32_t id = kFirstOperandId + kIdsPerOperand * operand;
    specialize(pass, id, formats[operand]);
    specialize(pass, id + 1, outer[operand]);
    specialize(pass, id + 2, inner[operand]);
  }
  return {};
}

/// A bias that shares the weight's buffer, as loaded ones do, can share its binding too.
bool bias_can_share(const DeviceProfile& profile, const IndexSpace& space) {
  const Storage& weight = space.storage[kWeight];
  const Storage& bias = space.storage[kBias];
  const auto span_bytes = static_cast<uint64_t>(bias.last - weight.first) * 4;
  return weight.present && bias.present && weight.handle == bias.handle && weight.type == bias.type &&
         weight.last < bias.first && span_bytes <= profile.max_binding_bytes / 2;
}

Status assign_bindings(const DeviceProfile& profile, size_t operand_count, Pass& pass) {
  Kernel& kernel = pass.kernel;
  const IndexSpace& space = pass.space;
  const auto is_used = [&](size_t binding) {
    return binding == kPartialsBinding ? pass.uses_partials : binding < operand_count && space.has(binding);
  };
  for (size_t binding = 0; binding <= kPartialsBinding; ++binding) {
    if (!is_used(binding)) continue;
    // Only the smallest devices need to share, and not sharing keeps a kernel independent of handles.
    const bool shares =
        binding == kBias && profile.max_bindings < kPartialsBinding + 1 && bias_can_share(profile, space);
    kernel.binding_map[binding] =
        shares ? kernel.binding_map[kWeight] : static_cast<uint8_t>(kernel.binding_count++);
  }
  if (kernel.binding_count > profile.max_bindings) {
    return unsupported("this call needs ", kernel.binding_count,
                       " storage buffers in one shader, and the device has ", profile.max_bindings);
  }
  // Unused outputs land on a binding that is written anyway; unused inputs stay on the first.
  const uint8_t written = kernel.binding_map[is_used(kOutput) ? kOutput : kPartialsBinding];
  for (size_t binding = 0; binding <= kPartialsBinding; ++binding) {
    if (!is_used(binding) && (is_written(binding) || binding == kPartialsBinding))
      kernel.binding_map[binding] = written;
  }
  return {};
}

}  // namespace

uint32_t division_magic(int64_t divisor) {
  return low_word(ceil_div(int64_t{1} << (31 + ceil_log2(divisor)), divisor));
}

Pass& Plan::add_pass(const IndexSpace& space, const char* strategy, const char* reason) {
  Pass& pass = *std::construct_at(&storage_.passes[count_++]);
  pass.strategy = strategy;
  pass.reason = reason;
  pass.space = space;
  pass.push = {};
  pass.roles = kOperandRoles;
  pass.statistics_by_group = false;
  pass.uses_partials = false;
  pass.writes_partials = false;
  return pass;
}

WorkgroupLimits workgroup_limits(const DeviceProfile& profile) {
  const int64_t subgroup = is_power_of_two(profile.subgroup_size) ? profile.subgroup_size : 0;
  int64_t threads = profile.max_invocations;
  // ncnn requires a subgroup size of every pipeline, so this limit holds on the shared-memory path too.
  if (profile.subgroup_size_control && profile.max_workgroup_subgroups > 0 && subgroup > 0) {
    threads = std::min(threads, subgroup * profile.max_workgroup_subgroups);
  }
  WorkgroupLimits limits{};
  limits.max_threads = std::min<int64_t>(floor_power_of_two(threads), 1024);
  limits.granule = std::min(std::max<int64_t>(subgroup, 32), limits.max_threads);
  limits.shared_bytes = int64_t{profile.max_shared_bytes} - kFixedSharedBytes;
  const bool size_is_known = subgroup >= 4 && subgroup <= std::min<int64_t>(limits.max_threads, 128) &&
                             (profile.subgroup_size_control || profile.subgroup_size_verified);
  if (!profile.subgroups) {
    limits.exchange = Exchange::shared_memory;
  } else {
    limits.exchange = profile.subgroup_shuffle && size_is_known ? Exchange::shuffle : Exchange::arithmetic;
  }
  return limits;
}

Status describe_operands(const DeviceProfile& profile, const QuadLayout& layout, int64_t local_size,
                         int64_t quads, size_t operand_count, Pass& pass) {
  const IndexSpace& space = pass.space;
  pass.kernel.local_size = low_word(local_size);
  pass.kernel.subgroup_size = profile.subgroups && profile.subgroup_size_control ? profile.subgroup_size : 0;
  specialize(pass, kLocalSizeId, local_size);
  specialize(pass, kSubgroupSizeId, std::max(profile.subgroup_size, 1U));
  specialize(pass, kLanesId, layout.lanes);
  specialize(pass, kQuadsId, quads);
  specialize(pass, kPairedId, layout.paired ? 1 : 0);
  specialize(pass, kInnerAxesId, static_cast<int64_t>(space.positions.count));
  specialize(pass, kOuterAxesId, static_cast<int64_t>(space.rows.count));

  PushConstants& push = pass.push;
  push.row_length = low_word(space.positions.size);
  push.group_channels = low_word(space.group_channels);
  push.channel_bound = low_word(space.first_channel);
  for (size_t axis = 0; axis + 1 < space.positions.count; ++axis) {
    push.inner_sizes[axis] = low_word(space.positions[axis].size);
    push.inner_magics[axis] = division_magic(space.positions[axis].size);
  }
  for (size_t axis = 0; axis < push.outer_sizes.size(); ++axis)
    push.outer_sizes[axis] = low_word(space.rows[axis].size);
  push.outer_magic = division_magic(space.rows[0].size);

  VKNORM_TRY(describe_views(profile, layout, operand_count, pass));
  return assign_bindings(profile, operand_count, pass);
}

bool needs_16bit_storage(const DeviceProfile& profile, const IndexSpace& space) {
  return profile.storage_16bit && std::ranges::any_of(space.storage, [](const Storage& storage) {
           return storage.present && storage.type != DType::f32;
         });
}

}  // namespace vknorm
