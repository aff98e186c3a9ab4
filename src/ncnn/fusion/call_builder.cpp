#include "ncnn/fusion/call_builder.h"

#include <numeric>

#include "layer/operators.h"

namespace vknorm::plugin {
namespace {

constexpr std::array<OperandUse, 2> kTables = {
    {{"the cosines", Role::after, ShapeRule::pairs, shader::kRopeCosByte},
     {"the sines", Role::after, ShapeRule::pairs, shader::kRopeSinByte}}};

}  // namespace

CallBuilder::CallBuilder(const Run& run, const BlobShape& computed)
    : run_(run), space_(computed.n, element_count(computed.sizes())) {
  call_.operands.reserve(kMaxSlots);  // `placed_` points into them.
}

Result<Order> CallBuilder::broadcast_order(Order order, const Dims& sizes, const Dims& part) {
  if (part == sizes) return order;
  Dims strides = dense_tensor(DType::f32, part).strides;
  for (int axis = 0; axis < part.rank(); ++axis) strides[axis] *= part[axis] > 1 ? 1 : 0;
  return space_.renumber(order, sizes, strides);
}

Result<Order> CallBuilder::order_around(Order order, const Window& window, const Dims& sizes) {
  const Dims strides = dense_tensor(DType::f32, sizes).strides;
  const int64_t offset = std::inner_product(strides.begin(), strides.end(), window.start.begin(), int64_t{0});
  return space_.renumber(order, window.sizes, strides, offset);
}

Status CallBuilder::assign_roles(const Norm& norm, Order order, const Dims& sizes) {
  const std::array role_axes = {~(norm.channels | norm.reduced), norm.channels, norm.reduced};
  for (size_t role = 0; role < roles_.size(); ++role) {
    VKNORM_LET(own, broadcast_order(order, sizes, sizes_along(sizes, role_axes[role])));
    roles_[role] = own;
  }
  return {};
}

bool CallBuilder::is_like_weights(Order order) const {
  const AxisRole followed = operator_of(call_.operation.op).has(Trait::channels) ? kChannel : kReduced;
  for (size_t axis = 1; axis < space_.axis_count(); ++axis) {
    if (space_.stride(order, axis) != 0 && role_of(space_, roles_, axis) != followed) return false;
  }
  return true;
}

Result<uint32_t> CallBuilder::add_operand(const OperandUse& use, const Source& source, Order order) {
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
  VKNORM_LET(slice, space_.renumber(order, {layout.outer, layout.inner}, {1, 0}));
  VKNORM_LET(within, space_.renumber(order, {layout.outer, layout.inner}, {0, 1}));
  placed_.push_back({&operand, slice, within, layout, follows_batch ? shape.batch_stride : 0, order});
  return static_cast<uint32_t>(slot);
}

// Row h of a table goes with row h of the blob, which must be what is normalized. The first half of the
// table's row is read, unless the two halves of the blob's row each have their own.
Status CallBuilder::add_rotary_embedding(const Value& value, Order order,
                                         const std::array<Source, 2>& tables) {
  const BlobShape& shape = value.shape;
  const Dims folded = {shape.c, shape.h, shape.w};
  if (shape.dims > 3 || shape.w % 2 != 0)
    return unsupported("a rotary embedding does not fit a blob of ", to_string(shape.sizes()));
  if (!call_.has_norm) VKNORM_TRY(assign_roles({.reduced = 1U << 2}, order, folded));
  VKNORM_LET(row, space_.renumber(order, folded, {0, 1, 0}));
  VKNORM_LET(column, space_.renumber(order, folded, {0, 0, 1}));
  bool follows_rows = operator_of(call_.operation.op).has(Trait::rows);
  for (size_t axis = 0; axis < space_.axis_count(); ++axis)
    follows_rows &=
        space_.size(axis) == 1 || space_.stride(column, axis) == space_.stride(roles_[kReduced], axis);
  if (!follows_rows) return unsupported("the rotary embedding is not along the normalized axis");

  const bool interleaved = call_.operation.rope_interleaved = value.node->attributes.whole(0) != 0;
  const int64_t width = run_[value.inputs[1]].shape.w;
  table_columns_ = !interleaved && width == shape.w && rotary_halves_have_own_columns() ? width : shape.w / 2;
  for (size_t which = 0; which < kTables.size(); ++which) {
    const BlobShape& table = run_[value.inputs[1 + which]].shape;
    if (table.c * table.d != 1 || table.h < shape.h || table.w != width || width < table_columns_)
      return unsupported("a table of ", to_string(table.sizes()), " does not fit a blob of ",
                         to_string(shape.sizes()));
    VKNORM_LET(nowhere, broadcast_order(order, folded, {1, 1, 1}));
    VKNORM_TRY(add_operand(kTables[which], tables[which], nowhere).status());
    PlacedTensor& placed = placed_.back();
    if (placed.layout.outer == 1) placed.layout = {table.h, width, width};
    placed.slice = row;
    placed.within = column;
  }
  return {};
}

/// Makes the lanes of the tensor's packs an axis of the grid, if that can be cut so. Then it does not matter
/// how other blobs group the same elements. A norm's kernels are faster with whole packed axes.
void CallBuilder::spell_out_packs(PlacedTensor& placed) {
  const auto [outer, inner, stride, pack] = placed.layout;
  if (pack == 1) return;
  const Result<Order> address = space_.renumber(placed.order, {outer / pack, pack, inner}, {stride, 1, pack});
  if (!address.ok()) return;
  placed.slice = *space_.renumber(placed.order, {outer * inner}, {0});
  placed.within = *address;
  placed.layout = {1, outer * inner};
}

Result<FusedCall> CallBuilder::finish() {
  for (PlacedTensor& placed : placed_) {
    if (!call_.has_norm && table_columns_ == 0) spell_out_packs(placed);
  }
  const bool has_channels = operator_of(call_.operation.op).has(Trait::channels);
  const std::vector<CallAxis> axes = call_axes(space_, roles_, placed_, has_channels);
  const std::span reduced(std::ranges::find(axes, kReduced, &CallAxis::role), axes.end());
  const Op op = call_.operation.op;
  const bool reduces_one_axis = op == Op::softmax || op == Op::logsoftmax || table_columns_ != 0;
  if ((has_channels && axes.size() - reduced.size() > 2) || (reduces_one_axis && reduced.size() > 1))
    return unsupported("its blobs cut an axis that the operator needs whole");
  if (!has_channels) call_.operation.axis = -static_cast<int>(reduced.size());
  const std::span<const CallAxis> weight_axes = has_channels ? std::span(axes).subspan(1, 1) : reduced;
  for (const PlacedTensor& placed : placed_) {
    const ShapeRule rule = placed.operand->use->shape;
    VKNORM_TRY(take_strides(space_, placed, rule == ShapeRule::weights ? weight_axes : axes));
    Dims& shape = placed.operand->tensor.shape;
    if (rule == ShapeRule::pairs) shape[shape.rank() - 1] = table_columns_;
  }
  for (FusedCall::Operand& operand : call_.operands) {
    if (is_written(operand.use->role)) operand.replaces = spent_value_under(operand);
  }
  return std::move(call_);
}

/// A value that only one operand reads, and whose elements lie just where those of `result` will, or -1.
int CallBuilder::spent_value_under(const FusedCall::Operand& result) const {
  // The call for another part of a Concat may read it too.
  if (run_.back().node->type == type::Concat) return -1;
  for (const FusedCall::Operand& read : call_.operands) {
    const auto uses_it = [&](const auto& other) {
      return other.value == read.value || other.replaces == read.value;
    };
    const bool is_read_first = read.use->role == Role::input || read.use->role == Role::before;
    if (is_read_first && read.value >= 0 && !run_[read.value].is_held &&
        std::ranges::count_if(call_.operands, uses_it) == 1 &&
        run_[read.value].shape.lies_like(run_[result.value].shape) && read.tensor.offset == 0 &&
        read.tensor.strides == result.tensor.strides && read.tensor.packed_axis == result.tensor.packed_axis)
      return read.value;
  }
  return -1;
}

}  // namespace vknorm::plugin
