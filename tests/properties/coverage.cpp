#include "properties/coverage.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "conformance/placement.h"
#include "plan/common/pass.h"

namespace vknorm::testing {
namespace {

using namespace shader;
using conformance::SeenDispatch;

/// One dispatch, read as addressing.glsl, tile.glsl and hadamard.comp read it.
class Launch {
 public:
  explicit Launch(const SeenDispatch& dispatch) : dispatch_(dispatch) {}

  bool is_norm() const { return dispatch_.strategy.starts_with("norm/"); }

  /// Calls visit(address) for each element that a thread stores, counted from the binding's start.
  template <typename Visit>
  void for_each_store(const Visit& visit) const {
    const uint64_t workgroups = uint64_t{dispatch_.grid[0]} * dispatch_.grid[1] * dispatch_.grid[2];
    const uint32_t local_size = dispatch_.kernel.local_size;
    const uint64_t items = workgroups * (is_norm() ? local_size / seats() : id(kTileRowsId));
    const uint32_t first = dispatch_.push_constants[kFirstItemWord];
    const uint64_t end = std::min<uint64_t>(dispatch_.push_constants[kEndItemWord], first + items);
    for (uint32_t item = first; item < end; ++item) {
      if (is_norm()) {
        visit_tile(item, visit);
      } else {
        const uint32_t held = local_size * id(kQuadsId) * (id(kLanesId) == kSingle ? 1 : 4) / id(kTileRowsId);
        const uint32_t length = std::min(id(kOrderId) << (id(kRowBitsId) - id(kOrderBitsId)), held);
        visit_run(item, 0, length << id(kHalvedId), visit);
      }
    }
  }

 private:
  uint32_t id(uint32_t index) const { return dispatch_.kernel.specializations[index]; }
  uint32_t byte(uint32_t first_id, uint32_t index) const {
    return id(first_id + index / 4) >> (8 * (index % 4)) & 255;
  }

  uint32_t referenced(uint32_t reference) const {
    if (reference < kFirstPushed) return reference == 2 ? 4 : reference;
    if (reference >= kFirstBaked) return id(slot_id(id(kSlotCountId)) + reference - kFirstBaked);
    return reference - kFirstPushed < dispatch_.kernel.push_count
               ? dispatch_.push_constants[reference - kFirstPushed]
               : UINT32_MAX;
  }

  uint32_t quantity(uint32_t which) const { return referenced(byte(kQuantitiesId, which)); }
  bool is_general() const { return (id(kNormFlagsId) & kGeneral) != 0; }
  uint32_t team() const { return is_general() ? quantity(kPushedTeam) : id(kTeamSizeId); }
  uint32_t seats() const { return is_general() ? std::bit_ceil(team()) : team(); }
  uint32_t of_output(uint32_t field) const { return referenced(byte(slot_id(kOutput), field)); }

  uint32_t address(uint32_t row, uint32_t position) const {
    const auto take = [](uint32_t& index, uint32_t size, bool slowest) {
      return std::exchange(index, slowest ? 0 : index / size) % (slowest ? UINT32_MAX : size);
    };
    uint32_t sum = of_output(kOffsetField);
    uint32_t channel = quantity(kFirstChannel);
    for (uint32_t axis = 0; axis < id(kOuterAxesId); ++axis) {
      const bool slowest = axis + 1 == id(kOuterAxesId);
      const uint32_t coordinate = take(row, slowest ? 1 : quantity(kOuterSize + axis), slowest);
      sum += coordinate * of_output(kOuterStrideField + axis);
      if (axis == 0) channel += coordinate * quantity(kGroupChannels);
    }
    if (byte(slot_id(kOutput), kLinearField) != 0) return sum + position * of_output(kInnerStrideField);
    for (uint32_t axis = 0; axis < id(kInnerAxesId); ++axis) {
      const bool slowest = axis + 1 == id(kInnerAxesId);
      const uint32_t coordinate = take(position, slowest ? 1 : quantity(kInnerSize + axis), slowest);
      sum += coordinate * of_output(kInnerStrideField + axis);
      if (axis == 0) channel += coordinate;
    }
    return sum + channel / 4 * of_output(kPackGapField);
  }

  template <typename Visit>
  void visit_run(uint32_t row, uint32_t first, uint32_t end, const Visit& visit) const {
    for (uint32_t position = first; position < end; ++position) visit(address(row, position));
  }

  template <typename Visit>
  void visit_tile(uint32_t item, const Visit& visit) const {
    const uint32_t rows = id(kLanesId) == kAcross ? 4 : 1;
    const uint32_t tiles = id(kPassId) == kWholePass ? 1 : quantity(kTileCount);
    const uint32_t side_by_side =
        (id(kNormFlagsId) & kInterleaved) != 0 && id(kPassId) != kWholePass ? quantity(kOuterSize) / rows : 1;
    const uint32_t tile = item / side_by_side % tiles;
    const uint32_t first_row = (item / side_by_side / tiles * side_by_side + item % side_by_side) * rows;

    // A peeled row is aligned in the input and the output alike.
    const uint32_t head = id(kPeelId) == 0 ? 0 : (0 - address(first_row, 0)) % id(kPeelId);
    const uint32_t quad = id(kLanesId) == kAlong ? 4 : 1;
    const uint32_t body_end = quantity(kRowLength) - (quantity(kRowLength) - head) % (quad << id(kPairedId));
    uint32_t length = team() * id(kQuadsId) * quad;
    if ((id(kNormFlagsId) & kTakesLaps) != 0)
      length = id(kPassId) == kWholePass ? body_end : quantity(kLoopedUnits) * quad << id(kPairedId);
    const uint32_t edges = team() * id(kEdgesId);
    const uint32_t head_edges = tile == 0 ? std::min(head, edges) : 0;
    const uint32_t end_row =
        id(kStagedCellsId) > 1 ? std::min(first_row + rows, quantity(kRowCount)) : first_row + rows;
    for (uint32_t row = first_row; row < end_row; ++row) {
      visit_run(row, 0, head_edges, visit);
      visit_run(row, head + tile * length, std::min(head + (tile + 1) * length, body_end), visit);
      if (tile + 1 < tiles) continue;
      visit_run(row, body_end, std::min(quantity(kRowLength), body_end + edges - head_edges), visit);
    }
  }

  const SeenDispatch& dispatch_;
};

}  // namespace

std::vector<std::string> coverage_faults(const conformance::Planned& planned) {
  const Tensor& output = planned.operands.output;
  const auto bytes = static_cast<uint64_t>(element_bytes(output.type));
  const size_t buffer_bytes = output.memory.offset + output.memory.size;
  std::vector<std::byte> is_element(buffer_bytes);
  conformance::copy_elements(output, std::vector(buffer_bytes, std::byte{1}), is_element);

  std::vector<uint32_t> writes(buffer_bytes / bytes);
  uint32_t passes = 0;
  bool strays = false;
  for (const SeenDispatch& dispatch : planned.dispatches) {
    if (dispatch.strategy == "norm/partial") continue;  // A general kernel binds the output even then.
    const Launch launch(dispatch);
    for (const Binding& binding : dispatch.bindings) {
      if (!binding.written || binding.range.handle != output.memory.handle) continue;
      passes = launch.is_norm() ? 1 : passes + (dispatch.push_constants[0] == 0 ? 1 : 0);
      launch.for_each_store([&](uint64_t address) {
        const uint64_t byte = binding.range.offset + address * bytes;
        if (address * bytes < binding.range.size && byte < buffer_bytes && is_element[byte] == std::byte{1}) {
          ++writes[byte / bytes];
        } else {
          strays = true;
        }
      });
      break;  // A general kernel that needs no scratch binds the output in its place.
    }
  }
  if (strays) return {"a store lies outside its binding, or on no element"};
  if (passes == 0) return {"nothing writes the output"};
  for (size_t index = 0; index < writes.size(); ++index) {
    if (is_element[index * bytes] == std::byte{1} && writes[index] != passes) {
      return {"byte " + std::to_string(index * bytes) + " is written " + std::to_string(writes[index]) +
              " times in " + std::to_string(passes) + " passes"};
    }
  }
  return {};
}

}  // namespace vknorm::testing
