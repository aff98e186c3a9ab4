// A call is written by going back from the result. Each value on the way has an `order`, which says for every
// element of the result which element of the value goes into it. A view or a broadcast only changes that
// order, arithmetic adds a step, and a blob in memory becomes an operand with the strides of its order.
#include "ncnn/fusion/program_writer.h"

#include <bit>
#include <cmath>
#include <map>

#include "layer/operators.h"
#include "ncnn/fusion/call_builder.h"
#include "ncnn/graph/elementwise.h"

namespace vknorm::plugin {
namespace {

constexpr OperandUse kBefore = {"an operand", Role::before, ShapeRule::broadcast};
constexpr OperandUse kAfter = {"an operand", Role::after, ShapeRule::broadcast};
constexpr OperandUse kWholeAfter = {"an operand", Role::added, ShapeRule::broadcast};
constexpr OperandUse kWeights = {"a weight", Role::after, ShapeRule::weights};
constexpr OperandUse kSum = {"the sum", Role::sum};

/// The way from the result back to a value.
struct Route {
  Order order = Space::kFirst;
  bool is_broadcast = false;  ///< Arithmetic on the way repeats the value's elements.
  bool is_cut = false;        ///< Only some of them are used.
  bool is_last = true;        ///< The way has no arithmetic.
  bool is_reduced = false;    ///< It ends in the norm, and then has only views.
};

bool takes_logarithm(const Node& node) {
  constexpr int kLog = 8;
  return node.type == type::UnaryOp && node.attributes.whole(0) == kLog;
}

class ProgramWriter {
 public:
  /// The call computes value `computed`: the run's last, or a part of that.
  ProgramWriter(const Graph& graph, const Region& region, const Run& run, const std::vector<bool>& covered,
                int computed)
      : graph_(graph),
        region_(region),
        run_(run),
        covered_(covered),
        computed_(computed),
        builder_(run, run[computed].shape) {}

  /// `place` is where that lies in the last.
  Result<FusedCall> write(const Window& place) {
    const int last = static_cast<int>(run_.size()) - 1;
    if (!follows_batch(computed_)) return unsupported("its parts have different batches");
    // Without a norm all is one row, and the planner cuts that up.
    VKNORM_TRY(builder_.assign_roles({.reduced = all_axes(place.sizes.rank())}, Space::kFirst, place.sizes));
    if (run_.back().node->type == type::Padding) {
      VKNORM_LET(borders, borders_of(*run_.back().node, run_.back().shape));
      call_.borders = borders;
    }
    VKNORM_LET(result,
               is_computed(computed_) ? emit(computed_, {.is_last = !call_.borders}) : read_whole_part());
    if (!has_input() || result.value != call_.steps.last_value())
      return unsupported("it has no input as large as its result");
    // Steps before the reduction make all their loads before the first store.
    if (!call_.has_norm) call_.steps.reduce();
    VKNORM_LET(order, computed_ == last ? Result<Order>(Space::kFirst)
                                        : builder_.order_around(Space::kFirst, place, sizes_of(last)));
    VKNORM_TRY(builder_.add_operand(kOutputOperand, {last}, order).status());
    return builder_.finish();
  }

 private:
  Dims sizes_of(int value) const { return run_[value].shape.sizes(); }
  bool follows_batch(int value) const { return run_[value].shape.n == run_.back().shape.n; }
  bool is_computed(int value) const { return run_[value].is_pending() && covered_[value]; }

  bool has_input() const { return call_.operands[shader::kInput].use != nullptr; }

  Expression number(float value) { return {call_.steps, shader::kNoValue, shader::kNoSlot, value}; }

  Source source_of(int value) const {
    const int constant = run_[value].constant;
    return constant < 0 ? Source{value} : Source{-1, {{graph_.nodes[constant].weights, 0, sizes_of(value)}}};
  }

  /// A value that is needed twice in the same order is computed once.
  Result<Expression> emit(int index, const Route& route) {
    if (const auto known = emitted_.find({index, route.order}); known != emitted_.end()) return known->second;
    VKNORM_LET(expression, is_computed(index) ? emit_layer(index, route) : read(source_of(index), route));
    return emitted_[{index, route.order}] = expression;
  }

  Result<Expression> emit_layer(int index, Route route) {
    const Value& value = run_[index];
    const Node& node = *value.node;
    if (value.is_held && (!route.is_reduced || std::exchange(stores_sum_, true)))
      return unsupported("blob ", graph_.name_of(node.top()), " is needed outside it");
    if (value.is_held) VKNORM_TRY(builder_.add_operand(kSum, {index}, route.order).status());
    call_.nodes.push_back(&node);
    if (region_.core && node.index == region_.core->nodes.back()) return emit_norm(index, route);
    if (is_reshape(node)) return emit(value.inputs[0], route);
    if (node.type == type::Permute) return emit_permute(value, route);
    route.is_reduced = false;
    if (node.type == type::Tile) return emit_tile(value, route);
    if (node.type == type::Slice || node.type == type::Crop) return emit_window(value, value.top, route);
    if (node.type == type::RotaryEmbed) return emit_rotary_embedding(index, route);
    route.is_last = false;
    if (node.type == type::GLU) return emit_glu(value, route);
    if (!has_formula(node)) return unsupported("a ", name_of_type(node.type), " is not among its steps");
    return emit_arithmetic(value, route);
  }

  Result<Expression> emit_with(int index, Route route, const Result<Order>& order) {
    VKNORM_TRY(order.status());
    route.order = *order;
    return emit(index, route);
  }

  Result<Expression> emit_permute(const Value& value, const Route& route) {
    const Dims input_strides = dense_tensor(DType::f32, sizes_of(value.inputs[0])).strides;
    Dims strides;
    for (const int origin : permuted_axes(*value.node, value.shape.dims))
      strides.push_back(input_strides[origin]);
    return emit_with(value.inputs[0], route,
                     builder_.space().renumber(route.order, value.shape.sizes(), strides));
  }

  /// Each axis of the result is two: which copy, and where in it.
  Result<Expression> emit_tile(const Value& value, const Route& route) {
    const Dims result = value.shape.sizes();
    const Dims input = with_rank(sizes_of(value.inputs[0]), result.rank());
    Dims doubled;
    Dims one_copy;
    for (int axis = 0; axis < result.rank(); ++axis) {
      for (const int64_t size : {result[axis] / input[axis], input[axis]}) doubled.push_back(size);
      for (const int64_t size : {int64_t{1}, input[axis]}) one_copy.push_back(size);
    }
    return emit_with(value.inputs[0], route, builder_.broadcast_order(route.order, doubled, one_copy));
  }

  Result<Expression> emit_window(const Value& value, int part, Route route) {
    const Dims sizes = sizes_of(value.inputs[0]);
    VKNORM_LET(window, window_of(*value.node, sizes, part));
    route.is_cut = true;
    return emit_with(value.inputs[0], route, builder_.order_around(route.order, window, sizes));
  }

  Result<Expression> emit_glu(const Value& value, const Route& route) {
    VKNORM_LET(first_half, emit_window(value, 0, route));
    VKNORM_LET(second_half, emit_window(value, 1, route));
    return step(shader::kSigmoidStep, second_half) * first_half;
  }

  Result<Expression> emit_arithmetic(const Value& value, const Route& route) {
    const Node& node = *value.node;
    const Dims sizes = value.shape.sizes();
    const size_t count = node.layer->bottoms.size();
    std::array<Expression, kMaxInputs> arguments = {0, number(scalar_of(node).value_or(0))};
    // The main input comes first, since the steps after the norm must follow those before it.
    for (size_t turn = 0; turn < count; ++turn) {
      const size_t position = (node.main_input + turn) % count;
      const int input = value.inputs[position];
      const Dims part = expanded(sizes_of(input), count == 2 ? sizes_of(value.inputs[1 - position]) : sizes);
      Route onward = route;
      onward.is_broadcast |= part != sizes;
      VKNORM_LET(expression, emit_with(input, onward, builder_.broadcast_order(route.order, sizes, part)));
      arguments[position] = expression;
    }
    if (takes_logarithm(node) && arguments[0].value == shader::kNormalizedValue &&
        is_softmax_for_one_reader(value.inputs[0])) {
      call_.operation.op = Op::logsoftmax;
      return arguments[0];
    }
    const Elementwise& layer = *find_elementwise(node.type);
    if (layer.has_weights)
      VKNORM_TRY(read_weights(node, route.order, sizes, std::span(arguments).subspan(1)));
    return layer.formula(
        {arguments[0], arguments[1], arguments[2], node.attributes, std::span(arguments).first(count)});
  }

  bool is_softmax_for_one_reader(int index) const {
    const auto reads_it = [&](const Value& value) {
      return std::ranges::count(value.used_inputs(), index) != 0;
    };
    return call_.operation.op == Op::softmax && is_computed(index) &&
           run_[index].node->index == region_.core->nodes.back() &&
           std::ranges::count_if(run_, reads_it) == 1;
  }

  /// They go along the first axis. A PReLU may have one slope for all, and to a Bias a small blob is one
  /// channel.
  Status read_weights(const Node& node, Order order, const Dims& sizes, std::span<Expression> arguments) {
    const HostBlobs& vectors = node.weights->host();
    const int64_t length = vectors.empty() ? 0 : vectors[0].w;
    const bool has_one = (node.type == type::PReLU && length == 1) ||
                         (node.type == type::Bias && length > 0 && sizes.rank() < 3);
    if (!has_one && length != sizes[0])
      return unsupported("a ", name_of_type(node.type), " does not fit its blob");
    for (size_t index = 0; index < vectors.size(); ++index) {
      VKNORM_LET(expression,
                 read_constant({node.weights, index, sizes_along(sizes, has_one ? 0 : 1)}, order, sizes));
      arguments[index] = expression;
    }
    return {};
  }

  /// It is broadcast to a blob of `sizes`, which has `order`.
  Result<Expression> read_constant(const Constant& constant, Order order, const Dims& sizes) {
    VKNORM_LET(own_order, builder_.broadcast_order(order, sizes, constant.sizes));
    return read({.constant = constant}, {own_order});
  }

  Result<Expression> emit_norm(int index, const Route& route) {
    const std::optional<int> input = input_of_norm(graph_, *region_.core, run_, index);
    if (!input) return unsupported("the program has fed or extracted a blob inside the norm");
    if (route.is_broadcast || route.is_cut || call_.has_norm || !follows_batch(index))
      return unsupported("the norm's result would have to be broadcast");
    const Dims sizes = sizes_of(*input);
    VKNORM_LET(norm, region_.core->describe(graph_, *region_.core, sizes));
    call_.operation = norm.operation;
    call_.spans_pixels = spans_pixels(norm, sizes);
    call_.grows_with_pixels =
        norm.operation.op == Op::l2norm || (norm.operation.op != Op::grn && std::abs(norm.gain - 1) > 0.01);
    VKNORM_TRY(builder_.assign_roles(norm, route.order, sizes));
    const bool can_store_sum = norm.operation.op != Op::softmax;
    VKNORM_LET(reduced, emit(*input, {.order = route.order, .is_last = false, .is_reduced = can_store_sum}));
    if (reduced.value != call_.steps.last_value()) return unsupported("its input would have to be broadcast");
    // Of all that came before the reduction, the later steps can use only this.
    emitted_ = {{{*input, route.order}, reduced}};
    call_.has_norm = true;

    Expression result = Expression(call_.steps, call_.steps.reduce()) * static_cast<float>(norm.gain);
    if (norm.weight) {
      VKNORM_LET(weight, read_constant(*norm.weight, route.order, sizes));
      result = result * weight;
    }
    if (norm.bias) {
      VKNORM_LET(bias, read_constant(*norm.bias, route.order, sizes));
      result = result + bias;
    }
    return norm.operation.op == Op::grn ? result + reduced : result;
  }

  /// A norm along one axis is taken to be a pixel's or a token's own. But converters also spell a GroupNorm
  /// so: a few long rows without weights, between two Reshapes.
  bool spans_pixels(const Norm& norm, const Dims& sizes) const {
    if (operator_of(norm.operation.op).has(Trait::channels) || std::popcount(norm.reduced) > 1) return true;
    const Node* before = graph_.producer(graph_.source_of(region_.core->entries[0]));
    const std::vector<int>& readers = graph_.edges[graph_.nodes[region_.core->nodes.back()].top()].readers;
    const int64_t length = element_count(sizes_along(sizes, norm.reduced));
    return norm.operation.op == Op::layernorm && !norm.weight && element_count(sizes) / length < length &&
           before != nullptr && before->type == type::Reshape && !readers.empty() &&
           graph_.nodes[readers[0]].type == type::Reshape;
  }

  Result<Expression> emit_rotary_embedding(int index, Route route) {
    const Value& value = run_[index];
    if (!std::exchange(route.is_last, false) || route.is_cut || !follows_batch(value.inputs[0]))
      return unsupported("a rotary embedding is not its last step");
    VKNORM_LET(subject, emit(value.inputs[0], route));
    VKNORM_TRY(builder_.add_rotary_embedding(value, route.order,
                                             {source_of(value.inputs[1]), source_of(value.inputs[2])}));
    return subject;
  }

  /// For an input of a Concat or a Padding that is only copied. It may be a constant.
  Result<Expression> read_whole_part() {
    VKNORM_TRY(builder_.add_operand(kInputOperand, source_of(computed_), Space::kFirst).status());
    return Expression(call_.steps, shader::kInputValue);
  }

  /// The first blob that is not broadcast is the call's input.
  Result<Expression> read(const Source& source, const Route& route) {
    if (source.constant && element_count(source.constant->sizes) == 1)
      return number(source.constant->weights->host()[source.constant->index][0]);
    const bool is_whole = !source.constant && !route.is_broadcast && follows_batch(source.value);
    const bool has_one_item = source.constant || run_[source.value].shape.n == 1;
    const OperandUse* use = is_whole ? &kWholeAfter : &kAfter;
    if (has_one_item && builder_.is_like_weights(route.order)) use = &kWeights;
    if (!call_.has_norm) use = is_whole && !has_input() ? &kInputOperand : &kBefore;
    VKNORM_LET(slot, builder_.add_operand(*use, source, route.order));
    return slot == shader::kInput ? Expression(call_.steps, shader::kInputValue)
                                  : Expression(call_.steps, shader::kNoValue, slot);
  }

  const Graph& graph_;
  const Region& region_;
  const Run& run_;
  const std::vector<bool>& covered_;
  int computed_;
  CallBuilder builder_;
  FusedCall& call_ = builder_.call();
  std::map<std::pair<int, Order>, Expression> emitted_;  ///< By value and order.
  bool stores_sum_ = false;
};

}  // namespace

Program FusedCall::program() const {
  Program program;
  for (const Operand& operand : operands) program.add(*operand.use, &operand.tensor);
  program.steps = steps;
  program.computes_statistics = has_norm;
  program.borders = borders ? &*borders : nullptr;
  return program;
}

Result<std::vector<FusedCall>> write_calls(const Graph& graph, const Region& region, const Run& run,
                                           const std::vector<bool>& covered) {
  const Value& last = run.back();
  std::vector<int> parts = {static_cast<int>(run.size()) - 1};
  std::vector<Window> places = {{{}, last.shape.sizes()}};
  if (last.node->type == type::Concat) {
    std::vector<BlobShape> shapes;
    parts.assign(last.used_inputs().begin(), last.used_inputs().end());
    for (const int part : parts) shapes.push_back(run[part].shape);
    places = *parts_of_concat(*last.node, shapes);  // It has not failed, since the result has a shape.
  }
  if (last.node->type == type::Padding) {
    parts = {last.inputs[0]};
    places = {inside_of_padding(*last.node, run[parts[0]].shape.sizes())};
  }
  std::vector<FusedCall> calls;
  for (size_t index = 0; index < parts.size(); ++index) {
    VKNORM_LET(call, ProgramWriter(graph, region, run, covered, parts[index]).write(places[index]));
    call.nodes.push_back(last.node);
    calls.push_back(std::move(call));
  }
  return calls;
}

}  // namespace vknorm::plugin
