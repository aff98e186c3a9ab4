// A call is written by going back from the result. Each value on the way has an `order`, which says for every
// element of the result which element of the value goes into it. A view or a broadcast only changes that
// order, arithmetic adds a step, and a blob in memory becomes an operand with the strides of its order.
#include "ncnn/fusion/program_writer.h"

#include <cmath>

#include "layer/operators.h"
#include "ncnn/fusion/call_axes.h"
#include "ncnn/fusion/neighbours.h"

namespace vknorm::plugin {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)
using Order = Space::Numbering;

constexpr OperandUse kBefore = {"an operand", Role::before, ShapeRule::broadcast};
constexpr OperandUse kAfter = {"an operand", Role::after, ShapeRule::broadcast};
constexpr OperandUse kWholeAfter = {"an operand", Role::added, ShapeRule::broadcast};
constexpr OperandUse kWeights = {"a weight", Role::after, ShapeRule::weights};
constexpr OperandUse kSum = {"the sum", Role::sum};
constexpr std::array<OperandUse, 2> kTables = {{{"the cosines", Role::after, ShapeRule::pairs, kRopeCosByte},
                                                {"the sines", Role::after, ShapeRule::pairs, kRopeSinByte}}};

/// What a step can take as its argument: an earlier value, an operand plus a number, or only a number.
struct Argument {
  uint32_t value = kNoValue;
  uint32_t slot = kNoSlot;
  float constant = 0;

  bool is_number() const { return value == kNoValue && slot == kNoSlot; }
};

/// What an operand reads or writes: a value of the run, or fp32 values that were loaded with the model.
struct Source {
  int value = -1;
  std::optional<Constant> constant = std::nullopt;
};

class ProgramWriter {
 public:
  ProgramWriter(const Graph& graph, const Region& region, const Run& run, const std::vector<bool>& covered)
      : graph_(graph), region_(region), run_(run), covered_(covered) {
    call_.operands.reserve(kMaxSlots);  // `placed_` points into them.
  }

  Result<FusedCall> write() {
    // Without a norm, the rows are those of the last axis, and the reduction changes nothing.
    VKNORM_TRY(assign_roles({.reduced = 1U << (result_.dims - 1)}, Space::kFirst, result_.sizes()));
    VKNORM_TRY(emit(last_, Space::kFirst).status());
    if (call_.operands[kInput].value < 0) return unsupported("its input is a constant");
    VKNORM_TRY(add_operand(kOutputOperand, {last_}, Space::kFirst).status());
    VKNORM_TRY(take_axes());
    for (FusedCall::Operand& operand : call_.operands) {
      if (is_written(operand.use->role)) operand.replaces = spent_value_under(operand);
    }
    return std::move(call_);
  }

 private:
  Dims sizes_of(int value) const { return run_[value].shape.sizes(); }

  Source source_of(int value) const {
    const int constant = run_[value].constant;
    return constant < 0 ? Source{value} : Source{-1, {{graph_.nodes[constant].weights, 0, sizes_of(value)}}};
  }

  bool is_whole(int value) const {
    return element_count(sizes_of(value)) == element_count(result_.sizes()) &&
           run_[value].shape.n == result_.n;
  }

  /// The order of a blob of `part`, where it is broadcast to one of `sizes` that has `order`.
  Result<Order> broadcast_order(Order order, const Dims& sizes, const Dims& part) {
    if (part == sizes) return order;
    Dims strides = dense_tensor(DType::f32, part).strides;
    for (int axis = 0; axis < part.rank(); ++axis) strides[axis] *= part[axis] > 1 ? 1 : 0;
    return space_.renumber(order, sizes, strides);
  }

  Status assign_roles(const Norm& norm, Order order, const Dims& sizes) {
    const std::array role_axes = {~(norm.channels | norm.reduced), norm.channels, norm.reduced};
    for (size_t role = 0; role < roles_.size(); ++role) {
      VKNORM_LET(own, broadcast_order(order, sizes, sizes_along(sizes, role_axes[role])));
      roles_[role] = own;
    }
    return {};
  }

  /// `is_reduced` says that only views lie between this value and the norm.
  Result<Argument> emit(int index, Order order, bool is_reduced = false) {
    const Value& value = run_[index];
    if (!value.is_pending() || !covered_[index]) return read(source_of(index), order);
    if (call_.has_norm && reduced_ == std::pair(index, order)) return Argument{reduced_number_};
    const Node& node = *value.node;
    if (value.is_held && (!is_reduced || std::exchange(stores_sum_, true)))
      return unsupported("blob ", graph_.name_of(node.top()), " is needed outside it");
    if (value.is_held) VKNORM_TRY(add_operand(kSum, {index}, order).status());
    call_.nodes.push_back(&node);
    if (region_.core && node.index == region_.core->nodes.back()) return emit_norm(index, order);
    if (node.type == type::RotaryEmbed) return emit_rotary_embedding(value, order);
    if (!is_view(node)) return emit_arithmetic(value, order);
    if (is_reshape(node)) return emit(value.inputs[0], order, is_reduced);
    const Dims input_strides = dense_tensor(DType::f32, sizes_of(value.inputs[0])).strides;
    Dims strides;
    for (const int origin : permuted_axes(node, value.shape.dims)) strides.push_back(input_strides[origin]);
    VKNORM_LET(input_order, space_.renumber(order, value.shape.sizes(), strides));
    return emit(value.inputs[0], input_order, is_reduced);
  }

  Result<Argument> emit_arithmetic(const Value& value, Order order) {
    const Node& node = *value.node;
    const Dims sizes = value.shape.sizes();
    const bool is_binary = node.layer->bottoms.size() == 2;
    const auto emit_input = [&](size_t position) -> Result<Argument> {
      const int input = value.inputs[position];
      const Dims partner = is_binary ? sizes_of(value.inputs[1 - position]) : sizes;
      VKNORM_LET(input_order, broadcast_order(order, sizes, expanded(sizes_of(input), partner)));
      return emit(input, input_order);
    };
    // The main input comes first, since the steps after the norm must follow those before it.
    VKNORM_LET(main, emit_input(node.main_input));
    if (node.type == type::Scale) {
      // It has a factor, and perhaps a bias, for each slice along the first axis.
      const HostBlobs& vectors = node.weights->host();
      if (vectors.empty() || vectors[0].w != sizes[0]) return unsupported("a Scale does not fit its blob");
      Norm affine = {.weight = {{node.weights, 0, sizes_along(sizes, 1)}}};
      if (vectors.size() > 1) affine.bias = {node.weights, 1, sizes_along(sizes, 1)};
      return apply_weights(main, affine, order, sizes);
    }
    const Neighbour neighbour = *as_neighbour(graph_, node);
    VKNORM_LET(other, is_binary ? emit_input(1 - node.main_input) : Argument{.constant = neighbour.constant});
    if (neighbour.divides) {
      Argument& divisor = node.main_input == 0 ? other : main;
      divisor.constant = 1 / divisor.constant;
      if (!divisor.is_number() || !std::isnormal(divisor.constant))
        return unsupported("its divisor is no constant that has a reciprocal");
    }
    // Both steps that have a second input are commutative.
    if (is_binary && main.value == kNoValue && !other.is_number()) std::swap(main, other);
    return apply(neighbour.step, main, other);
  }

  Argument apply(uint32_t kind, Argument subject, const Argument& argument) {
    if (kind == kAddStep && subject.value == kNoValue && subject.constant == 0 && argument.is_number())
      return {.slot = subject.slot, .constant = argument.constant};
    if (subject.value == kNoValue)
      subject.value =
          call_.steps.add({kArgumentStep, call_.steps.last_value(), subject.slot, subject.constant});
    return {call_.steps.add({kind, subject.value, argument.slot, argument.constant, argument.value})};
  }

  /// Those of `norm`, which are broadcast to a blob of `sizes`.
  Result<Argument> apply_weights(Argument subject, const Norm& norm, Order order, const Dims& sizes) {
    if (norm.gain != 1) subject = apply(kMultiplyStep, subject, {.constant = static_cast<float>(norm.gain)});
    for (const auto& [kind, constant] : {std::pair(kMultiplyStep, norm.weight), {kAddStep, norm.bias}}) {
      if (!constant) continue;
      VKNORM_LET(own_order, broadcast_order(order, sizes, constant->sizes));
      VKNORM_LET(argument, read({.constant = constant}, own_order));
      subject = apply(kind, subject, argument);
    }
    return subject;
  }

  Result<Argument> emit_norm(int index, Order order) {
    const std::optional<int> input = input_of_norm(graph_, *region_.core, run_, index);
    if (!input) return unsupported("the program has fed or extracted a blob inside the norm");
    if (!is_whole(index)) return unsupported("the norm's result would have to be broadcast");
    const Dims sizes = sizes_of(*input);
    VKNORM_LET(norm, region_.core->describe(graph_, *region_.core, sizes));
    call_.operation = norm.operation;
    VKNORM_TRY(assign_roles(norm, order, sizes));
    VKNORM_LET(reduced, emit(*input, order, /*is_reduced=*/norm.operation.op != Op::softmax));
    if (reduced.value != call_.steps.last_value()) return unsupported("its input would have to be broadcast");
    reduced_ = {*input, order};
    reduced_number_ = reduced.value;
    call_.has_norm = true;
    VKNORM_LET(weighted, apply_weights({call_.steps.reduce()}, norm, order, sizes));
    return norm.operation.op == Op::grn ? apply(kAddStep, weighted, reduced) : weighted;
  }

  /// Row h of a table goes with row h of the blob, which must be what is normalized. The first half of the
  /// table's row is read, unless the two halves of the blob's row each have their own.
  Result<Argument> emit_rotary_embedding(const Value& value, Order order) {
    VKNORM_LET(subject, emit(value.inputs[0], order));
    const BlobShape& shape = value.shape;
    const Dims folded = {shape.c, shape.h, shape.w};
    if (shape.dims > 3 || shape.w % 2 != 0 || !is_whole(value.inputs[0]))
      return unsupported("a rotary embedding does not fit a blob of ", to_string(shape.sizes()));
    VKNORM_LET(row, space_.renumber(order, folded, {0, 1, 0}));
    VKNORM_LET(column, space_.renumber(order, folded, {0, 0, 1}));
    bool follows_rows = operator_of(call_.operation.op).has(Trait::rows);
    for (size_t axis = 0; axis < space_.axis_count(); ++axis)
      follows_rows &=
          space_.size(axis) == 1 || space_.stride(column, axis) == space_.stride(roles_[kReduced], axis);
    if (!follows_rows) return unsupported("the rotary embedding is not along the normalized axis");

    const bool interleaved = call_.operation.rope_interleaved = value.node->attributes.whole(0) != 0;
    const int64_t width = run_[value.inputs[1]].shape.w;
    table_columns_ =
        !interleaved && width == shape.w && rotary_halves_have_own_columns() ? width : shape.w / 2;
    for (size_t which = 0; which < kTables.size(); ++which) {
      const int index = value.inputs[1 + which];
      const BlobShape& table = run_[index].shape;
      if (table.c * table.d != 1 || table.h < shape.h || table.w != width || width < table_columns_)
        return unsupported("a table of ", to_string(table.sizes()), " does not fit a blob of ",
                           to_string(shape.sizes()));
      VKNORM_LET(nowhere, broadcast_order(order, folded, {1, 1, 1}));
      VKNORM_TRY(add_operand(kTables[which], source_of(index), nowhere).status());
      PlacedTensor& placed = placed_.back();
      if (placed.layout.outer == 1) placed.layout = {table.h, width, width};
      placed.slice = row;
      placed.within = column;
    }
    return subject;
  }

  /// Whether it changes only along the axes that the operator's own weights follow.
  bool is_like_weights(Order order) const {
    const AxisRole followed = operator_of(call_.operation.op).has(Trait::channels) ? kChannel : kReduced;
    for (size_t axis = 1; axis < space_.axis_count(); ++axis) {
      if (space_.stride(order, axis) != 0 && role_of(space_, roles_, axis) != followed) return false;
    }
    return true;
  }

  /// The first blob that has an element for each of the result's is the call's input.
  Result<Argument> read(const Source& source, Order order) {
    if (source.constant && element_count(source.constant->sizes) == 1)
      return Argument{.constant = source.constant->weights->host()[source.constant->index][0]};
    const bool is_whole_blob = !source.constant && is_whole(source.value);
    const OperandUse* use = is_whole_blob ? &kWholeAfter : &kAfter;
    if ((source.constant || run_[source.value].shape.n == 1) && is_like_weights(order)) use = &kWeights;
    if (!call_.has_norm) use = is_whole_blob && call_.operands[kInput].value < 0 ? &kInputOperand : &kBefore;
    VKNORM_LET(slot, add_operand(*use, source, order));
    return slot == kInput ? Argument{kInputValue} : Argument{.slot = slot};
  }

  /// Returns its slot.
  Result<uint32_t> add_operand(const OperandUse& use, const Source& source, Order order) {
    if (call_.operands.size() == kMaxSlots) return unsupported("it has more than ", kMaxSlots, " operands");
    const size_t slot =
        &use == &kInputOperand ? kInput : (&use == &kOutputOperand ? kOutput : call_.operands.size());
    FusedCall::Operand& operand =
        slot < kFirstFreeSlot ? call_.operands[slot] : call_.operands.emplace_back();
    const auto& [value, constant] = source;
    const BlobShape& shape = run_[constant ? last_ : value].shape;
    operand = {&use, constant ? *constant->weights->tensor(constant->index) : Tensor{.type = shape.type},
               value};
    const Layout layout = constant ? Layout{1, element_count(constant->sizes)} : shape.layout();
    const bool follows_batch = !constant && (is_whole(value) || shape.n > 1);
    VKNORM_LET(slice, space_.renumber(order, {layout.outer, layout.inner}, {1, 0}));
    VKNORM_LET(within, space_.renumber(order, {layout.outer, layout.inner}, {0, 1}));
    placed_.push_back({&operand, slice, within, layout, follows_batch ? shape.batch_stride : 0});
    return static_cast<uint32_t>(slot);
  }

  /// Once all operands are placed, gives each its shape and strides.
  Status take_axes() {
    const bool has_channels = operator_of(call_.operation.op).has(Trait::channels);
    const std::vector<CallAxis> axes = call_axes(space_, roles_, placed_, has_channels);
    const std::span reduced(std::ranges::find(axes, kReduced, &CallAxis::role), axes.end());
    const bool reduces_one_axis = call_.operation.op == Op::softmax || table_columns_ != 0;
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
    return {};
  }

  /// A value that only one operand reads, and whose elements lie just where those of `result` will, or -1.
  int spent_value_under(const FusedCall::Operand& result) const {
    for (const FusedCall::Operand& read : call_.operands) {
      const auto uses_it = [&](const auto& other) {
        return other.value == read.value || other.replaces == read.value;
      };
      const bool is_read_first = read.use->role == Role::input || read.use->role == Role::before;
      if (is_read_first && read.value >= 0 && !run_[read.value].is_held &&
          std::ranges::count_if(call_.operands, uses_it) == 1 &&
          run_[read.value].shape.lies_like(run_[result.value].shape) &&
          read.tensor.strides == result.tensor.strides &&
          read.tensor.packed_axis == result.tensor.packed_axis)
        return read.value;
    }
    return -1;
  }

  const Graph& graph_;
  const Region& region_;
  const Run& run_;
  const std::vector<bool>& covered_;
  const int last_ = static_cast<int>(run_.size()) - 1;
  const BlobShape& result_ = run_.back().shape;

  FusedCall call_;
  Space space_ = {result_.n, element_count(result_.sizes())};
  AxisRoles roles_ = {};
  std::vector<PlacedTensor> placed_;
  /// The norm's input and its order, and the number under which the steps after the norm can use it again.
  std::pair<int, Order> reduced_;
  uint32_t reduced_number_ = 0;
  bool stores_sum_ = false;
  int64_t table_columns_ = 0;
};

}  // namespace

Program FusedCall::program() const {
  Program program;
  for (const Operand& operand : operands) program.add(*operand.use, &operand.tensor);
  program.steps = steps;
  program.computes_statistics = has_norm;
  return program;
}

Result<FusedCall> write_call(const Graph& graph, const Region& region, const Run& run,
                             const std::vector<bool>& covered) {
  return ProgramWriter(graph, region, run, covered).write();
}

}  // namespace vknorm::plugin
