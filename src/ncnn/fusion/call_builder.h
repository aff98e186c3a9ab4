// Collects the operands of a call, each with its index map (space.h). Once all are there, the grid has its
// final axes, and `finish` turns the maps into the shapes and strides of the library's tensors.
#pragma once

#include <numeric>

#include "layer/operators.h"
#include "ncnn/fusion/program_writer.h"
#include "ncnn/fusion/space.h"
#include "ncnn/graph/boxes.h"

namespace vknorm::plugin {

/// What an operand reads or writes: a value of the run, or fp32 values that were loaded with the model.
struct Source {
  int value = -1;
  std::optional<Constant> constant = std::nullopt;
};

class CallBuilder {
 public:
  /// The call computes an element for each of this shape's.
  CallBuilder(const Run& run, const BlobShape& computed)
      : run_(run), space_(computed.n, element_count(computed.sizes())) {
    call_.operands.reserve(kMaxSlots);  // `placements_` points into them.
  }

  FusedCall& call() { return call_; }
  Space& space() { return space_; }

  /// The map of a blob of `part` that is broadcast to one of `sizes`, given the map of the latter.
  Result<IndexMap> broadcast_map(IndexMap map, const Dims& sizes, const Dims& part) {
    if (part == sizes) return map;
    Dims strides = dense_tensor(DType::f32, part).strides;
    for (int axis = 0; axis < part.rank(); ++axis) strides[axis] *= part[axis] > 1 ? 1 : 0;
    return space_.derive(map, sizes, strides);
  }

  /// The map of a blob of `sizes`, given the map of a box within it.
  Result<IndexMap> map_around(IndexMap map, const Box& box, const Dims& sizes) {
    const Dims strides = dense_tensor(DType::f32, sizes).strides;
    return space_.derive(map, box.sizes, strides,
                         std::inner_product(strides.begin(), strides.end(), box.start.begin(), int64_t{0}));
  }

  /// Says which axes of the grid are reduced, and which are channels: those of `norm`, on a blob with this
  /// map.
  Status set_axis_kinds(const Norm& norm, IndexMap map, const Dims& sizes) {
    const std::array axes = {~(norm.channels | norm.reduced), norm.channels, norm.reduced};
    for (const AxisKind kind : {kRow, kChannel, kReduced}) {
      VKNORM_LET(own, broadcast_map(map, sizes, sizes_along(sizes, axes[kind])));
      kind_maps_[kind] = own;
    }
    return {};
  }

  /// Whether an operand changes only along the axes that the norm's own weights do. The kernels read those
  /// faster.
  bool is_like_weights(IndexMap map) const {
    for (size_t axis = 1; axis < space_.axis_count(); ++axis) {
      if (space_.stride(map, axis) != 0 && kind_of(axis) != (has_channels() ? kChannel : kReduced))
        return false;
    }
    return true;
  }

  /// Returns its slot.
  Result<uint32_t> add_operand(const OperandUse& use, const Source& source, IndexMap map) {
    if (call_.operands.size() == kMaxSlots) return unsupported("it has more than ", kMaxSlots, " operands");
    size_t slot = call_.operands.size();
    if (use.role == Role::input) slot = shader::kInput;
    if (use.role == Role::output) slot = shader::kOutput;
    FusedCall::Operand& operand =
        slot < shader::kFirstFreeSlot ? call_.operands[slot] : call_.operands.emplace_back();
    const auto& [value, constant] = source;
    const BlobShape& shape = constant ? run_.back().shape : run_[value].shape;
    operand = {&use, constant ? *constant->weights->tensor(constant->index) : Tensor{.type = shape.type},
               value};
    const Layout layout = constant ? Layout{1, element_count(constant->sizes)} : shape.layout();
    const bool follows_batch = !constant && shape.n == space_.size(0);
    VKNORM_LET(outer, space_.derive(map, {layout.outer, layout.inner}, {1, 0}));
    VKNORM_LET(inner, space_.derive(map, {layout.outer, layout.inner}, {0, 1}));
    placements_.push_back({&operand, outer, inner, layout, follows_batch ? shape.batch_stride : 0, map});
    return static_cast<uint32_t>(slot);
  }

  /// Ends the call with the RotaryEmbed that computes `value`. Row h of each table goes with row h of the
  /// blob. The library rotates along the reduced axis, so that must be the blob's w.
  Status add_rotary_embedding(const Value& value, IndexMap map, const std::array<Source, 2>& tables) {
    static constexpr std::array<OperandUse, 2> kTables = {
        {{"the cosines", Role::after, ShapeRule::pairs, shader::kRopeCosByte},
         {"the sines", Role::after, ShapeRule::pairs, shader::kRopeSinByte}}};
    const BlobShape& shape = value.shape;
    const Dims sizes = {shape.c, shape.h, shape.w};
    if (shape.dims > 3 || shape.w % 2 != 0)
      return unsupported("a rotary embedding does not fit a blob of ", to_string(shape.sizes()));
    if (!call_.has_norm) VKNORM_TRY(set_axis_kinds({.reduced = 1U << 2}, map, sizes));
    VKNORM_LET(row, space_.derive(map, sizes, {0, 1, 0}));
    VKNORM_LET(column, space_.derive(map, sizes, {0, 0, 1}));
    bool reduces_w = operator_of(call_.operation.op).has(Trait::rows);
    for (size_t axis = 0; axis < space_.axis_count(); ++axis)
      reduces_w &=
          space_.size(axis) == 1 || space_.stride(column, axis) == space_.stride(kind_maps_[kReduced], axis);
    if (!reduces_w) return unsupported("the rotary embedding is not along the normalized axis");

    // A table has a column for each pair, unless it is wide enough for each half of the row to have its own.
    const bool interleaved = call_.operation.rope_interleaved = value.node->attributes.whole(0) != 0;
    const int64_t width = run_[value.inputs[1]].shape.w;
    table_columns_ =
        !interleaved && width == shape.w && rotary_halves_have_own_columns() ? width : shape.w / 2;
    VKNORM_LET(first_element, broadcast_map(map, sizes, {1, 1, 1}));
    for (size_t which = 0; which < kTables.size(); ++which) {
      const BlobShape& table = run_[value.inputs[1 + which]].shape;
      if (table.c * table.d != 1 || table.h < shape.h || table.w != width || width < table_columns_)
        return unsupported("a table of ", to_string(table.sizes()), " does not fit a blob of ",
                           to_string(shape.sizes()));
      VKNORM_TRY(add_operand(kTables[which], tables[which], first_element).status());
      Placement& placement = placements_.back();
      if (placement.layout.outer == 1) placement.layout = {table.h, width, width};
      placement.outer = row;
      placement.inner = column;
    }
    return {};
  }

  Result<FusedCall> finish() {
    for (Placement& placement : placements_) {
      if (!call_.has_norm && table_columns_ == 0) turn_packs_into_axis(placement);
    }
    const std::vector<TensorAxis> axes = tensor_axes();
    const std::span reduced(std::ranges::find(axes, kReduced, &TensorAxis::kind), axes.end());
    const bool reduces_one_axis = operator_of(call_.operation.op).has(Trait::softmax) || table_columns_ != 0;
    if ((has_channels() && axes.size() - reduced.size() > 2) || (reduces_one_axis && reduced.size() > 1))
      return unsupported("its blobs cut an axis that the operator needs whole");
    if (!has_channels()) call_.operation.axis = -static_cast<int>(reduced.size());
    const std::span<const TensorAxis> weight_axes = has_channels() ? std::span(axes).subspan(1, 1) : reduced;
    for (const Placement& placement : placements_) {
      const ShapeRule rule = placement.operand->use->shape;
      VKNORM_TRY(set_strides(placement, rule == ShapeRule::weights ? weight_axes : axes));
      Dims& shape = placement.operand->tensor.shape;
      if (rule == ShapeRule::pairs) shape[shape.rank() - 1] = table_columns_;
    }
    for (FusedCall::Operand& operand : call_.operands) {
      if (is_written(operand.use->role)) operand.replaces = value_to_overwrite(operand);
    }
    return std::move(call_);
  }

 private:
  /// In the order in which the library's tensors have their axes.
  enum AxisKind { kRow, kChannel, kReduced };

  /// Where an operand's elements lie in memory. With packing, the address is not linear in the grid. So
  /// `outer` maps to the Layout's slice (a channel, or a row of a 2-D blob), and `inner` to the place within
  /// it.
  struct Placement {
    FusedCall::Operand* operand;
    IndexMap outer;
    IndexMap inner;
    Layout layout;
    int64_t batch_stride;
    IndexMap elements;  ///< To the blob's elements in row-major order.
  };

  /// An axis of the grid, joined with the slower ones that continue it evenly in every operand.
  struct TensorAxis {
    size_t fastest;
    int64_t size;
    AxisKind kind;
  };

  bool has_channels() const { return operator_of(call_.operation.op).has(Trait::channels); }

  AxisKind kind_of(size_t axis) const {
    if (space_.stride(kind_maps_[kReduced], axis) != 0) return kReduced;
    return space_.stride(kind_maps_[kChannel], axis) != 0 ? kChannel : kRow;
  }

  /// Splits the grid so that the four lanes of the operand's packs are an axis, if possible. Its addresses
  /// are then linear, and other operands may be packed along any axis. Not used with a norm, whose kernels
  /// are faster on a whole packed axis.
  void turn_packs_into_axis(Placement& placement) {
    const auto [outer, inner, stride, pack] = placement.layout;
    if (pack == 1) return;
    const Result<IndexMap> address =
        space_.derive(placement.elements, {outer / pack, pack, inner}, {stride, 1, pack});
    if (!address.ok()) return;
    placement.outer = *space_.derive(placement.elements, {outer * inner}, {0});
    placement.inner = *address;
    placement.layout = {1, outer * inner};
  }

  /// As few as the operands allow, but at least one of each kind that the operator has.
  std::vector<TensorAxis> tensor_axes() const {
    std::vector<size_t> slowest_first(space_.axis_count() - 1);
    std::iota(slowest_first.begin(), slowest_first.end(), 1);
    std::ranges::sort(slowest_first, {},
                      [&](size_t axis) { return -space_.stride(kind_maps_[kind_of(axis)], axis); });
    const auto continues = [&](size_t slower, size_t faster) {
      const auto is_even = [&](IndexMap map) {
        return space_.stride(map, slower) == space_.stride(map, faster) * space_.size(faster);
      };
      return std::ranges::all_of(placements_, is_even, &Placement::outer) &&
             std::ranges::all_of(placements_, is_even, &Placement::inner);
    };
    std::array<std::vector<TensorAxis>, 3> by_kind;
    for (const size_t axis : slowest_first) {
      if (space_.size(axis) == 1) continue;
      std::vector<TensorAxis>& axes = by_kind[kind_of(axis)];
      if (axes.empty() || !continues(axes.back().fastest, axis)) axes.push_back({axis, 1, kind_of(axis)});
      axes.back().fastest = axis;
      axes.back().size *= space_.size(axis);
    }
    auto& [rows, channels, reduced] = by_kind;
    if (space_.size(0) > 1 || rows.empty()) rows.insert(rows.begin(), {0, space_.size(0), kRow});
    if (has_channels() && channels.empty()) channels.push_back({0, 1, kChannel});
    if (reduced.empty()) reduced.push_back({0, 1, kReduced});
    rows.insert(rows.end(), channels.begin(), channels.end());
    rows.insert(rows.end(), reduced.begin(), reduced.end());
    return rows;
  }

  /// Gives the operand's tensor these axes. Each must step over whole packs, stay within one, or be the
  /// packed axis.
  Status set_strides(const Placement& placement, std::span<const TensorAxis> axes) const {
    Tensor& tensor = placement.operand->tensor;
    const Layout& layout = placement.layout;
    if (std::ssize(axes) > kMaxRank) return unsupported("its blobs have too many axes between them");
    const auto address = [&](int64_t outer, int64_t inner) {
      return outer / layout.pack * layout.stride + inner * layout.pack;
    };
    bool cuts_packs = space_.offset(placement.outer) % layout.pack != 0;
    tensor.offset += address(space_.offset(placement.outer), space_.offset(placement.inner));
    tensor.shape = tensor.strides = {};
    for (const auto& [fastest, size, kind] : axes) {
      const int64_t outer_step = space_.stride(placement.outer, fastest);
      int64_t stride = address(outer_step, space_.stride(placement.inner, fastest));
      if (fastest == 0 && kind == kRow) stride = placement.batch_stride;
      if (outer_step % layout.pack != 0 && layout.pack % (outer_step * size) == 0) {
        stride = outer_step;
      } else if (outer_step % layout.pack != 0) {
        cuts_packs |= outer_step != 1 || size % layout.pack != 0;
        tensor.packed_axis = tensor.shape.rank();
        stride = layout.stride;
      }
      tensor.shape.push_back(size);
      tensor.strides.push_back(stride);
    }
    return cuts_packs ? unsupported("its blobs cut across each other's packs of 4") : Status();
  }

  /// A value whose memory `result` can take, or -1. Nothing else may need it, and each of its elements must
  /// lie where the result's will, so that a thread overwrites only what it has read itself.
  int value_to_overwrite(const FusedCall::Operand& result) const {
    // The call for another part of a Concat may read it too, and a border lies on other threads' elements.
    if (run_.back().node->type == type::Concat || call_.borders) return -1;
    for (const FusedCall::Operand& read : call_.operands) {
      const auto uses_it = [&](const auto& other) {
        return other.value == read.value || other.replaces == read.value;
      };
      const bool is_read_first = read.use->role == Role::input || read.use->role == Role::before;
      if (is_read_first && read.value >= 0 && !run_[read.value].is_needed_later &&
          std::ranges::count_if(call_.operands, uses_it) == 1 &&
          run_[read.value].shape.lies_like(run_[result.value].shape) && read.tensor.offset == 0 &&
          read.tensor.strides == result.tensor.strides &&
          read.tensor.packed_axis == result.tensor.packed_axis)
        return read.value;
    }
    return -1;
  }

  const Run& run_;
  FusedCall call_;
  Space space_;
  /// For each AxisKind, a map that moves only along the axes of that kind.
  std::array<IndexMap, 3> kind_maps_ = {};
  std::vector<Placement> placements_;
  int64_t table_columns_ = 0;  ///< Of a rotary embedding, or 0 without one.
};

}  // namespace vknorm::plugin
