#include "plan/common/dispatches.h"

#include <algorithm>

#include "base/errors.h"
#include "base/sizes.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// ncnn counts a grid's invocations along X in an int.
constexpr int64_t kMaxGridAxis = int64_t{1} << 20;

/// Enough for 2 TiB in the smallest bindings. Only layouts that scatter each row over bindings need more.
constexpr int64_t kMaxPassDispatches = 16384;

/// Both ends included.
struct Interval {
  int64_t low;
  int64_t high;
};

/// The least and greatest sum of coordinate * stride over the indices in `range`.
template <size_t kCapacity>
Interval address_bounds(const Axes<kCapacity>& axes, size_t slot, Interval range) {
  // This goes from the fastest axis to the slowest. A block is all the indices of the axes so far. It keeps
  // the least sum from `low` to the end of its block, the greatest from the start of its block to `high`, and
  // the greatest of a whole block.
  int64_t least_from_low = 0;
  int64_t greatest_to_high = 0;
  int64_t whole_block = 0;
  Interval bounds = {0, 0};
  for (size_t index = 0; index < axes.count; ++index) {
    const int64_t size = axes[index].size;
    const int64_t stride = axes[index].strides[slot];
    const int64_t low = range.low % size;
    const int64_t high = range.high % size;
    range = {range.low / size, range.high / size};
    least_from_low = low * stride + (low + 1 < size ? std::min(least_from_low, stride) : least_from_low);
    greatest_to_high =
        high * stride + (high > 0 ? std::max(greatest_to_high, whole_block - stride) : greatest_to_high);
    whole_block += (size - 1) * stride;
    // Where the two ends share a coordinate, only the faster axes vary.
    bounds = low == high ? Interval{bounds.low + low * stride, bounds.high + high * stride}
                         : Interval{least_from_low, greatest_to_high};
  }
  return bounds;
}

/// The rows and the positions that a range of items touches.
struct Region {
  Interval rows;
  Interval positions;
  bool everything;
};

Region region_of(const Pass& pass, int64_t first_item, int64_t end_item) {
  const Items& items = pass.items;
  if (first_item == 0 && end_item == items.count && !pass.space.is_part) return {{}, {}, true};
  const int64_t width = items.side_by_side;
  const Interval bands = {first_item / width, (end_item - 1) / width};
  Interval lanes = {first_item % width, (end_item - 1) % width};
  if (bands.low != bands.high) lanes = {0, width - 1};
  const Interval blocks = {bands.low / items.tiles, bands.high / items.tiles};
  Interval tiles = {bands.low % items.tiles, bands.high % items.tiles};
  if (blocks.low != blocks.high) tiles = {0, items.tiles - 1};
  return {
      {(blocks.low * width + lanes.low) * items.rows_each,
       std::min((blocks.high * width + lanes.high + 1) * items.rows_each, pass.space.rows.size) - 1},
      {std::max<int64_t>(tiles.low * items.tile_positions - items.tile_margin, 0),
       std::min((tiles.high + 1) * items.tile_positions + items.tile_margin, pass.space.positions.size) - 1},
      false};
}

Interval elements_of(const Pass& pass, size_t slot, const Region& region) {
  const IndexSpace& space = pass.space;
  const Storage& storage = space.storage[slot];
  if (slot == kOutput && space.borders != nullptr) {
    const auto [top, bottom, left, right] = space.borders->widths;
    return {storage.first - (top * space.borders->pitch + left) * space.borders->pack,
            storage.last + (bottom * space.borders->pitch + right) * space.borders->pack};
  }
  if (region.everything || (pass.statistics_by_group && storage.has(ShapeRule::statistics)))
    return {storage.first, storage.last};
  const Interval rows = address_bounds(space.rows, slot, region.rows);
  // Tables and scales are read at earlier positions than the elements that they go with.
  const bool lags = storage.has(ShapeRule::pairs) || storage.has(ShapeRule::scales);
  const Interval positions =
      address_bounds(space.positions, slot, {lags ? 0 : region.positions.low, region.positions.high});
  Interval elements = {space.origins[slot] + rows.low + positions.low,
                       space.origins[slot] + rows.high + positions.high};
  if (const int64_t gap = space.pack_gaps[slot]; gap != 0) {
    const int64_t groups = space.rows[0].size;
    const bool one_sample = region.rows.low / groups == region.rows.high / groups;
    const int64_t first_group = one_sample ? region.rows.low % groups : 0;
    const int64_t end_group = one_sample ? region.rows.high % groups + 1 : groups;
    elements.low += (space.first_channel + first_group * space.group_channels) / 4 * gap;
    elements.high += (space.first_channel + end_group * space.group_channels - 1) / 4 * gap;
  }
  return {std::max(elements.low, storage.first), std::min(elements.high, storage.last)};
}

BufferRange aligned_binding(const DeviceProfile& profile, const BufferRange& range) {
  // At least 16, so that what is aligned in the buffer is aligned in the binding.
  const uint64_t lead = range.offset & (std::max<uint64_t>(profile.binding_alignment, 16) - 1);
  return {range.handle, range.offset - lead, range.size + lead};
}

BufferRange binding_of(const DeviceProfile& profile, const Pass& pass, size_t slot, const Region& region) {
  const Storage& storage = pass.space.storage[slot];
  const Interval elements = elements_of(pass, slot, region);
  const int64_t bytes = element_bytes(storage.type);
  const int64_t end =
      ((elements.high + 1) * bytes + pass.end_alignment[slot] - 1) & -int64_t{pass.end_alignment[slot]};
  const auto start = static_cast<uint64_t>(elements.low * bytes);
  return aligned_binding(profile, {storage.handle, start, static_cast<uint64_t>(end) - start});
}

/// Sets each binding to the union of the ranges of the slots that share it, and returns how many there are.
uint32_t bind_slots(const DeviceProfile& profile, const Pass& pass, const Region& region, Binding* bindings) {
  uint32_t count = 0;
  for (size_t slot = 0; slot < pass.space.slots; ++slot) {
    if (!pass.space.has(slot)) continue;
    const OperandUse& kind = *pass.space.storage[slot].kind;
    const BufferRange range = binding_of(profile, pass, slot, region);
    const uint32_t index = pass.byte(slot_id(slot), kBindingField);
    if (index == count) bindings[count++] = {range, kind.name};
    BufferRange& bound = bindings[index].range;
    const uint64_t end = std::max(bound.offset + bound.size, range.offset + range.size);
    bound.offset = std::min(bound.offset, range.offset);
    bound.size = end - bound.offset;
    bindings[index].written |= is_written(kind.role);
  }
  return count;
}

BufferRange partials_of(const DeviceProfile& profile, const Partials& partials, const Region& region) {
  if (region.everything || partials.bytes_a_row == 0) return aligned_binding(profile, partials.range);
  const uint64_t start = static_cast<uint64_t>(region.rows.low) * partials.bytes_a_row;
  const uint64_t end = static_cast<uint64_t>(region.rows.high + 1) * partials.bytes_a_row;
  return aligned_binding(profile, {partials.range.handle, partials.range.offset + start, end - start});
}

int64_t grid_limit(const DeviceProfile& profile, size_t axis) {
  return std::clamp<int64_t>(profile.max_grid[axis], 1, kMaxGridAxis);
}

bool fits_binding(const DeviceProfile& profile, const BufferRange& range) {
  return range.size <= binding_limit(profile);
}

/// The name of what exceeds a binding, or null.
const char* oversized(const DeviceProfile& profile, const Pass& pass, int64_t first_item, int64_t end_item) {
  const Region region = region_of(pass, first_item, end_item);
  std::array<Binding, kMaxBindings> bindings;
  for (const Binding& binding :
       std::span(bindings).first(bind_slots(profile, pass, region, bindings.data()))) {
    if (!fits_binding(profile, binding.range)) return binding.role;
  }
  if (pass.partials.range.size == 0) return nullptr;
  // This must hold wherever the scratch lies, since scratch_bytes answers before that is known.
  Partials anywhere = pass.partials;
  anywhere.range.offset = 0;
  const uint64_t bytes = partials_of(profile, anywhere, region).size + profile.binding_alignment;
  return fits_binding(profile, {.size = bytes}) ? nullptr : "scratch";
}

/// Returns the item after the longest dispatch that fits, or `first_item` if none does.
int64_t longest_dispatch(const DeviceProfile& profile, const Pass& pass, int64_t first_item) {
  const Items& items = pass.items;
  const int64_t max_workgroups =
      std::min(grid_limit(profile, 0) * grid_limit(profile, 1) * grid_limit(profile, 2), int64_t{1} << 31);
  const auto fits = [&](int64_t count) {
    return count <= max_workgroups * items.per_workgroup &&
           oversized(profile, pass, first_item, first_item + count) == nullptr;
  };
  if (fits(items.count - first_item)) return items.count;
  int64_t fitting = 0;
  int64_t too_many = ceil_div(items.count - first_item, items.indivisible);
  while (too_many - fitting > 1) {
    const int64_t middle = (fitting + too_many) / 2;
    (fits(middle * items.indivisible) ? fitting : too_many) = middle;
  }
  return first_item + fitting * items.indivisible;
}

std::array<uint32_t, 3> fold_grid(const DeviceProfile& profile, int64_t workgroups) {
  if (workgroups <= grid_limit(profile, 0)) return {static_cast<uint32_t>(workgroups), 1, 1};
  const int64_t z = ceil_div(workgroups, grid_limit(profile, 0) * grid_limit(profile, 1));
  const int64_t y = ceil_div(workgroups, grid_limit(profile, 0) * z);
  const int64_t x = ceil_div(workgroups, y * z);
  return {static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
}

}  // namespace

int64_t bindable_positions(const DeviceProfile& profile, const IndexSpace& space) {
  int64_t positions = ceil_power_of_two(space.positions.size);
  for (size_t slot = 0; slot < space.slots; ++slot) {
    const auto bytes = [&] {
      const Interval run = {0, std::min(positions, space.positions.size) - 1};
      return address_bounds(space.positions, slot, run).high * element_bytes(space.storage[slot].type);
    };
    while (positions > 1 && !fits_binding(profile, {.size = 2 * static_cast<uint64_t>(bytes())}))
      positions /= 2;
  }
  return positions;
}

Status check_dispatchable(const DeviceProfile& profile, Pass& pass) {
  for (int64_t first = 0, dispatches = 0; first < pass.items.count; ++dispatches) {
    if (dispatches == kMaxPassDispatches) {
      return unsupported("too large: these layouts need over ", kMaxPassDispatches,
                         " dispatches within the device's binding range of ", binding_limit(profile),
                         " bytes");
    }
    const int64_t end = longest_dispatch(profile, pass, first);
    if (end == first) {
      const char* name =
          oversized(profile, pass, first, std::min(first + pass.items.indivisible, pass.items.count));
      return unsupported("too large: what one workgroup needs of ", name != nullptr ? name : "the grid",
                         " spans more than the device's binding range of ", binding_limit(profile), " bytes");
    }
    if (first == 0) pass.first_cut = end;
    first = end;
  }
  return {};
}

int64_t next_dispatch(const DeviceProfile& profile, const Pass& pass, int64_t first_item,
                      Dispatch& dispatch) {
  const int64_t end_item = first_item == 0 ? pass.first_cut : longest_dispatch(profile, pass, first_item);
  const Region region = region_of(pass, first_item, end_item);
  auto& push = dispatch.push_constants = pass.push;
  push[kFirstItemWord] = static_cast<uint32_t>(first_item);
  push[kEndItemWord] = static_cast<uint32_t>(end_item);
  const uint32_t bindings = bind_slots(profile, pass, region, dispatch.bindings.data());
  for (size_t slot = 0; slot < pass.space.slots; ++slot) {
    if (!pass.space.has(slot)) continue;
    const Storage& storage = pass.space.storage[slot];
    const BufferRange& bound = dispatch.bindings[pass.byte(slot_id(slot), kBindingField)].range;
    const uint64_t first_bound = bound.offset >> (element_bytes(storage.type) / 2);
    push[pass.byte(slot_id(slot), kOffsetField) - kFirstPushed] =
        static_cast<uint32_t>(static_cast<uint64_t>(pass.space.origins[slot]) - first_bound);
  }
  if (pass.partials.range.size > 0) {
    const BufferRange range = partials_of(profile, pass.partials, region);
    dispatch.bindings[bindings] = {range, "scratch", pass.partials.written};
    for (const uint32_t offset : {kPartialsOffset, kMergedOffset}) {
      if (const uint32_t reference = pass.byte(kQuantitiesId, offset)) {
        push[reference - kFirstPushed] +=
            static_cast<uint32_t>((pass.partials.range.offset - range.offset) / kPartialBytes);
      }
    }
  } else if (bindings < pass.kernel.binding_count) {
    // A general kernel always has a binding for scratch. This pass never touches it, so any writable range
    // will do.
    dispatch.bindings[bindings] = *std::ranges::find(dispatch.bindings, true, &Binding::written);
  }
  dispatch.kernel = &pass.kernel;
  dispatch.strategy = pass.strategy;
  dispatch.reason = pass.reason;
  dispatch.grid = fold_grid(profile, ceil_div(end_item - first_item, pass.items.per_workgroup));
  return end_item;
}

}  // namespace vknorm
