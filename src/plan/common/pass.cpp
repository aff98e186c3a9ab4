#include "plan/common/pass.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/errors.h"
#include "base/sizes.h"
#include "base/vendors.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// Shared memory for the few flags that a kernel may have, with their padding.
constexpr int64_t kFixedSharedBytes = 128;

// Every number that a call can have finds a place: each slot's offset, gap and strides, and the quantities.
constexpr size_t kMaxBaked =
    kMaxSlots * (2 + kMaxOuterAxes + kMaxInnerAxes) + 4 * (kFirstOwnId - kQuantitiesId) - kMaxPushConstants;
// The references of borders come after the steps and the borders' own constants.
constexpr size_t kMaxAppended =
    kMaxBaked + 2 * Steps::kCapacity + kBorderIdCount + kHeightField + 1 - kPitchField;
static_assert(slot_id(kMaxSlots) + kMaxAppended <= kMaxSpecializations);
static_assert(kFirstBaked + kMaxAppended <= 256, "a reference is a byte");
static_assert(kFirstBaked - kFirstPushed == kMaxPushConstants);

uint32_t driver_quirks(const DeviceProfile& profile) {
  // Vulkan leaves the rounding open, and AMD's drivers go towards zero. These vendors' go to nearest even,
  // but not through Direct3D.
  const uint32_t vendor = profile.vendor_id;
  const bool rounds_well = vendor == vendor::kNvidia || vendor == vendor::kIntel ||
                           vendor == vendor::kApple || vendor == vendor::kArm || vendor == vendor::kMesa;
  const bool hoists = vendor == vendor::kQualcomm || vendor == vendor::kArm || vendor == vendor::kIntel;
  return (rounds_well && profile.driver_id != driver::kDozen ? 0 : kRoundsF16ByHand) |
         (profile.driver_id == driver::kMoltenVk ? kAvoidsPrecise : (hoists ? kHoists : 0));
}

/// Sets one stride of every slot. Equal strides share a reference, so the shader computes their product once.
/// With `folds`, the strides 1 and 4 become constants of the kernel.
void describe_strides(const PerSlot<int64_t>& strides, uint32_t field, bool folds, Pass& pass) {
  const IndexSpace& space = pass.space;
  const bool is_slow_inner_axis = field > kInnerStrideField;
  for (size_t slot = 0; slot < space.slots; ++slot) {
    const int64_t stride = strides[slot];
    if (stride == 0 || !space.has(slot) || (is_slow_inner_axis && space.is_linear(slot))) continue;
    uint32_t reference = folds && (stride == 1 || stride == 4) ? (stride == 1 ? 1 : 2) : 0;
    for (size_t twin = 0; twin < slot && reference == 0; ++twin) {
      if (strides[twin] == stride) reference = pass.byte(slot_id(twin), field);
    }
    pass.specialize_byte(slot_id(slot), field, reference != 0 ? reference : pass.refer_to(stride));
  }
}

/// Weights that follow each other in one buffer, as loaded ones do, can share a binding.
bool can_share_binding(const DeviceProfile& profile, const Storage& earlier, const Storage& storage) {
  const auto span_bytes = static_cast<uint64_t>(storage.last - earlier.first) * 4;
  return earlier.has(ShapeRule::weights) && storage.has(ShapeRule::weights) &&
         earlier.handle == storage.handle && earlier.type == storage.type && earlier.last < storage.first &&
         span_bytes <= profile.max_binding_bytes / 2;
}

/// Whether the dispatch writes memory among the operand's elements: it is an output, or an input in place.
bool is_overwritten(const IndexSpace& space, size_t slot) {
  for (size_t other = 0; other < space.slots; ++other) {
    const Storage& theirs = space.storage[other];
    if (theirs.meets(space.storage[slot]) && is_written(theirs.kind->role)) return true;
  }
  return false;
}

/// The earlier slot whose binding this one uses too, or else itself. Memory that is written must have only
/// one binding: a compiler may assume that two never overlap, and Metal requires it.
/// The exception is operands whose elements take turns over more than one binding. They are still Aliased.
size_t binding_owner(const DeviceProfile& profile, const IndexSpace& space, size_t slot) {
  const Storage& own = space.storage[slot];
  for (size_t earlier = 0; earlier < slot; ++earlier) {
    const Storage& other = space.storage[earlier];
    if (!other.meets(own) || !is_overwritten(space, earlier) || !is_overwritten(space, slot)) continue;
    const int64_t both =
        std::max(own.end_byte(), other.end_byte()) - std::min(own.start_byte(), other.start_byte());
    const bool is_in_place = own.start_byte() == other.start_byte() && own.end_byte() == other.end_byte();
    if (is_in_place || std::cmp_less_equal(both, binding_limit(profile) / 2)) return earlier;
  }
  return slot;
}

Status describe_slot(const DeviceProfile& profile, const QuadLayout& layout, size_t slot, uint32_t binding,
                     Pass& pass) {
  const IndexSpace& space = pass.space;
  const Storage& storage = space.storage[slot];
  const uint32_t access = choose_access(space, slot, layout);
  const auto set = [&](uint32_t field, uint32_t value) { pass.specialize_byte(slot_id(slot), field, value); };
  set(kAccessField, access);
  set(kTypeField, static_cast<uint32_t>(storage.type));
  set(kBindingField, binding);
  set(kLinearField, space.is_linear(slot) ? 1 : 0);
  set(kWrittenField, is_overwritten(space, slot) ? 1 : 0);
  set(kWeightsField, storage.has(ShapeRule::weights) ? 1 : 0);
  set(kOffsetField, pass.refer_to(0));

  const bool by_halves = element_bytes(storage.type) == 2 && profile.storage_16bit;
  pass.end_alignment[slot] = access == kShifted ? 16 : (by_halves ? 2 : 4);
  if (round_up((storage.last + 1) * element_bytes(storage.type), pass.end_alignment[slot]) <=
      storage.end_bytes)
    return {};
  return unsupported(
      storage.type == DType::i8 ? "i8 is written in words" : "this device has no 16-bit storage",
      ", so the memory of ", storage.kind->name, " must extend to a multiple of 4 bytes");
}

/// The sizes and strides that addressing.glsl reads.
void describe_axes(const QuadLayout& layout, Pass& pass) {
  const IndexSpace& space = pass.space;
  bool all_linear = true;
  for (size_t slot = 0; slot < space.slots; ++slot) all_linear &= !space.has(slot) || space.is_linear(slot);
  // A kernel for any size must not fold a stride that is 4 only because this channel happens to be so short.
  const bool folds = !space.size_varies() || layout.lanes != kSingle;
  for (uint32_t axis = 0; axis + 1 < space.positions.count && !all_linear; ++axis) {
    pass.set_quantity(kInnerSize + axis, space.positions[axis].size);
    pass.set_quantity(kInnerMagic + axis, division_magic(space.positions[axis].size));
  }
  const bool interleaves_tiles = pass.items.side_by_side > 1;
  for (uint32_t axis = 0; axis + 1 < std::max<size_t>(space.rows.count, interleaves_tiles ? 2 : 1); ++axis) {
    pass.set_quantity(kOuterSize + axis, space.rows[axis].size);
    if (axis == 0) pass.set_quantity(kOuterMagic, division_magic(space.rows[0].size));
  }
  if (space.slots > 0 && space.pack_gaps != PerSlot<int64_t>{}) {
    pass.set_quantity(kFirstChannel, space.first_channel);
    pass.set_quantity(kGroupChannels, space.group_channels);
    describe_strides(space.pack_gaps, kPackGapField, folds, pass);
  }
  const size_t outer_axes = std::max<size_t>(space.rows.count, pass.statistics_by_group ? 2 : 1);
  for (uint32_t axis = 0; axis < outer_axes; ++axis)
    describe_strides(space.rows[axis].strides, kOuterStrideField + axis, folds, pass);
  for (uint32_t axis = 0; axis < (all_linear ? 1 : space.positions.count); ++axis) {
    describe_strides(space.positions[axis].strides, kInnerStrideField + axis, folds, pass);
  }
}

}  // namespace

uint32_t division_magic(int64_t divisor) {
  return static_cast<uint32_t>(ceil_div(int64_t{1} << (31 + ceil_log2(divisor)), divisor));
}

uint32_t Pass::refer_to(int64_t number) {
  if (kernel.push_count == kMaxPushConstants)
    return kFirstBaked + append(static_cast<uint32_t>(number)) - slot_id(space.slots);
  push[kernel.push_count] = static_cast<uint32_t>(number);
  return kFirstPushed + kernel.push_count++;
}

Pass& Plan::add_pass(const IndexSpace& space, size_t slots, const char* strategy, const char* reason) {
  Pass& pass = *std::construct_at(&storage_.passes[count_++]);
  pass.strategy = strategy;
  pass.reason = reason;
  pass.space = space;
  pass.space.slots = slots;
  pass.kernel.push_count = kEndItemWord + 1;
  pass.kernel.specialization_count = slot_id(slots);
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
  limits.min_threads = std::min(std::max<int64_t>(subgroup, 32), limits.max_threads);
  limits.shared_bytes = int64_t{profile.max_shared_bytes} - kFixedSharedBytes;
  const bool size_is_known = subgroup >= 4 && subgroup <= std::min<int64_t>(limits.max_threads, 128) &&
                             (profile.subgroup_size_control || profile.subgroup_size_verified);
  if (!profile.subgroups || profile.tuning.subgroup_ops == 0) {
    limits.exchange = Exchange::shared_memory;
  } else {
    const bool shuffles = profile.subgroup_shuffle && size_is_known && profile.tuning.subgroup_ops > 1;
    limits.exchange = shuffles ? Exchange::shuffle : Exchange::arithmetic;
  }
  return limits;
}

Status describe_operands(const DeviceProfile& profile, const QuadLayout& layout, int64_t local_size,
                         int64_t quads, Pass& pass) {
  const IndexSpace& space = pass.space;
  Kernel& kernel = pass.kernel;
  kernel.local_size = static_cast<uint32_t>(local_size);
  kernel.subgroup_size = profile.subgroups && profile.subgroup_size_control ? profile.subgroup_size : 0;
  pass.specialize(kLocalSizeId, local_size);
  pass.specialize(kSubgroupSizeId, std::max(profile.subgroup_size, 1U));
  pass.specialize(kLanesId, layout.lanes);
  pass.specialize(kQuadsId, quads);
  pass.specialize(kPairedId, layout.paired ? 1 : 0);
  pass.specialize(kInnerAxesId, static_cast<int64_t>(space.positions.count));
  pass.specialize(kOuterAxesId, static_cast<int64_t>(space.rows.count));
  pass.specialize(kQuirksId, driver_quirks(profile));
  pass.specialize(kSlotCountId, static_cast<int64_t>(space.slots));
  // The limit counts operands in place separately, since scratch_bytes answers before it is known which are.
  size_t needed_bindings = pass.partials.declared ? 1 : 0;
  // Offsets change from dispatch to dispatch, so they go before the axes, to be pushed.
  for (size_t slot = 0; slot < space.slots; ++slot) {
    if (!space.has(slot)) continue;
    // Only the smallest devices need weights to share, and not sharing keeps a kernel independent of their
    // handles.
    const bool follows_weights = slot > 0 && profile.max_bindings < kMaxSlots &&
                                 can_share_binding(profile, space.storage[slot - 1], space.storage[slot]);
    needed_bindings += follows_weights ? 0 : 1;
    const size_t owner = follows_weights ? slot - 1 : binding_owner(profile, space, slot);
    const uint32_t binding =
        owner == slot ? kernel.binding_count++ : pass.byte(slot_id(owner), kBindingField);
    VKNORM_TRY(describe_slot(profile, layout, slot, binding, pass));
  }
  describe_axes(layout, pass);
  if (pass.partials.declared) pass.specialize(kPartialsBindingId, kernel.binding_count++);
  if (needed_bindings <= std::min<size_t>(profile.max_bindings, kMaxBindings)) return {};
  return unsupported("this call needs ", needed_bindings,
                     " storage buffers in one shader, and the device has ", profile.max_bindings);
}

bool needs_16bit_storage(const DeviceProfile& profile, const IndexSpace& space) {
  return profile.storage_16bit &&
         std::ranges::any_of(std::span(space.storage).first(space.slots), [](const Storage& storage) {
           return storage.kind != nullptr && element_bytes(storage.type) == 2;
         });
}

}  // namespace vknorm
