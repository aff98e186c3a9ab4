// A call is written by going back from its result to its inputs. Each value on the way has an index map
// (space.h), which says for every element of the result which element of the value goes into it. There are
// three cases:
//
//     a Permute, Reshape, Slice, Tile or broadcast    derives a new map, and costs nothing
//     arithmetic                                      adds steps, by its formula in graph/elementwise.cpp
//     a value that is in memory                       becomes an operand, whose strides are its map
//
// So `Swish(Permute(a)) * b` is two steps, and the operand a has permuted strides.
#include "ncnn/fusion/program_writer.h"

#include <bit>
#include <cmath>
#include <map>

#include "layer/operators.h"
#include "ncnn/fusion/call_builder.h"
#include "ncnn/graph/elementwise.h"

namespace vknorm::plugin {
namespace {

// What an operand is for. The names are for the library's error messages.
constexpr OperandUse kBefore = {"an operand", Role::before, ShapeRule::broadcast};
constexpr OperandUse kAfter = {"an operand", Role::after, ShapeRule::broadcast};
constexpr OperandUse kWholeAfter = {"an operand", Role::added, ShapeRule::broadcast};
constexpr OperandUse kWeights = {"a weight", Role::after, ShapeRule::weights};
constexpr OperandUse kSum = {"the sum", Role::sum};

/// What lies between a value and the call's result.
struct Route {
  IndexMap map = Space::kRowMajor;
  bool is_broadcast = false;   ///< Some layer repeats the value's elements.
  bool is_cut = false;         ///< Some layer takes only a part of them.
  bool is_last = true;         ///< No arithmetic follows the value.
  bool is_norm_input = false;  ///< The input of a norm (not a softmax), up to Permutes and Reshapes.
};

class ProgramWriter {
 public:
  /// The call computes value `computed`. That is the run's last, or an input of the last if that is a Concat
  /// or a Padding.
  ProgramWriter(const Graph& graph, const Region& region, const Run& run, const std::vector<bool>& covered,
                int computed)
      : graph_(graph),
        region_(region),
        run_(run),
        covered_(covered),
        computed_(computed),
        builder_(run, run[computed].shape) {}

  /// `place` is where the computed value lies in the run's last.
  Result<FusedCall> write(const Box& place) {
    const int last = static_cast<int>(run_.size()) - 1;
    if (!follows_batch(computed_)) return unsupported("its parts have different batches");
    // Until a norm says otherwise, all elements count as one row. The planner cuts that up as it likes.
    VKNORM_TRY(
        builder_.set_axis_kinds({.reduced = all_axes(place.sizes.rank())}, Space::kRowMajor, place.sizes));
    if (run_.back().node->type == type::Padding) {
      VKNORM_LET(borders, borders_of(*run_.back().node, run_.back().shape));
      call_.borders = borders;
    }
    VKNORM_LET(result,
               is_computed(computed_) ? emit(computed_, {.is_last = !call_.borders}) : read_whole_part());
    if (!has_input() || result.value != call_.steps.last_value())
      return unsupported("it has no input as large as its result");
    // Without a norm, mark all steps as coming before the (absent) reduction. The kernel then loads
    // everything before it stores, so it can run in place.
    if (!call_.has_norm) call_.steps.reduce();
    VKNORM_LET(map, computed_ == last ? Result<IndexMap>(Space::kRowMajor)
                                      : builder_.map_around(Space::kRowMajor, place, sizes_of(last)));
    VKNORM_TRY(builder_.add_operand(kOutputOperand, {last}, map).status());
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

  /// Adds the steps and operands that give a value. One that is needed twice with the same map is computed
  /// once.
  Result<Expression> emit(int index, const Route& route) {
    if (const auto known = emitted_.find({index, route.map}); known != emitted_.end()) return known->second;
    VKNORM_LET(expression, is_computed(index) ? emit_layer(index, route) : read(source_of(index), route));
    return emitted_[{index, route.map}] = expression;
  }

  Result<Expression> emit_layer(int index, Route route) {
    const Value& value = run_[index];
    const Node& node = *value.node;
    // Besides its result, a call can store one value: the norm's input.
    if (value.is_needed_later && (!route.is_norm_input || std::exchange(stores_sum_, true)))
      return unsupported("blob ", graph_.name_of(node.top()), " is needed outside it");
    if (value.is_needed_later) VKNORM_TRY(builder_.add_operand(kSum, {index}, route.map).status());
    call_.nodes.push_back(&node);
    if (region_.norm && node.index == region_.norm->nodes.back()) return emit_norm(index, route);
    if (is_reshape(node)) return emit(value.inputs[0], route);
    if (node.type == type::Permute) return emit_permute(value, route);
    route.is_norm_input = false;
    if (node.type == type::Tile) return emit_tile(value, route);
    if (node.type == type::Slice || node.type == type::Crop) return emit_box(value, value.top, route);
    if (node.type == type::RotaryEmbed) return emit_rotary_embedding(index, route);
    route.is_last = false;
    if (node.type == type::GLU) return emit_glu(value, route);
    if (!has_formula(node)) return unsupported("a ", name_of_type(node.type), " is not among its steps");
    return emit_arithmetic(value, route);
  }

  Result<Expression> emit_with(int index, Route route, const Result<IndexMap>& map) {
    VKNORM_TRY(map.status());
    route.map = *map;
    return emit(index, route);
  }

  Result<Expression> emit_permute(const Value& value, const Route& route) {
    const Dims input_strides = dense_tensor(DType::f32, sizes_of(value.inputs[0])).strides;
    Dims strides;
    for (const int origin : permuted_axes(*value.node, value.shape.dims))
      strides.push_back(input_strides[origin]);
    return emit_with(value.inputs[0], route,
                     builder_.space().derive(route.map, value.shape.sizes(), strides));
  }

  /// Each axis of the result is seen as two: which copy, and where in that copy. The input is broadcast along
  /// the first.
  Result<Expression> emit_tile(const Value& value, const Route& route) {
    const Dims result = value.shape.sizes();
    const Dims input = with_rank(sizes_of(value.inputs[0]), result.rank());
    Dims doubled;
    Dims one_copy;
    for (int axis = 0; axis < result.rank(); ++axis) {
      for (const int64_t size : {result[axis] / input[axis], input[axis]}) doubled.push_back(size);
      for (const int64_t size : {int64_t{1}, input[axis]}) one_copy.push_back(size);
    }
    return emit_with(value.inputs[0], route, builder_.broadcast_map(route.map, doubled, one_copy));
  }

  Result<Expression> emit_box(const Value& value, int part, Route route) {
    const Dims sizes = sizes_of(value.inputs[0]);
    VKNORM_LET(box, box_of(*value.node, sizes, part));
    route.is_cut = true;
    return emit_with(value.inputs[0], route, builder_.map_around(route.map, box, sizes));
  }

  Result<Expression> emit_glu(const Value& value, const Route& route) {
    VKNORM_LET(first_half, emit_box(value, 0, route));
    VKNORM_LET(second_half, emit_box(value, 1, route));
    return step(shader::kSigmoidStep, second_half) * first_half;
  }

  Result<Expression> emit_arithmetic(const Value& value, const Route& route) {
    const Node& node = *value.node;
    const Dims sizes = value.shape.sizes();
    const size_t count = node.layer->bottoms.size();
    std::array<Expression, kMaxInputs> arguments = {0, number(scalar_of(node).value_or(0))};
    // The input that comes from the norm goes first, since the other inputs' steps must come after the
    // reduction.
    for (size_t turn = 0; turn < count; ++turn) {
      const size_t position = (node.main_input + turn) % count;
      const int input = value.inputs[position];
      const Dims part = expanded(sizes_of(input), count == 2 ? sizes_of(value.inputs[1 - position]) : sizes);
      Route onward = route;
      onward.is_broadcast |= part != sizes;
      VKNORM_LET(expression, emit_with(input, onward, builder_.broadcast_map(route.map, sizes, part)));
      arguments[position] = expression;
    }
    if (arguments[0].value == shader::kNormalizedValue && is_log_of_softmax(value)) {
      call_.operation.op = Op::logsoftmax;
      return arguments[0];
    }
    const Elementwise& layer = *find_elementwise(node.type);
    if (layer.has_weights) VKNORM_TRY(read_weights(node, route.map, sizes, std::span(arguments).subspan(1)));
    return layer.formula(
        {arguments[0], arguments[1], arguments[2], node.attributes, std::span(arguments).first(count)});
  }

  /// Whether the value is the logarithm of a softmax that nothing else reads.
  bool is_log_of_softmax(const Value& value) const {
    constexpr int kLog = 8;
    const int input = value.inputs[0];
    const auto reads_it = [&](const Value& other) {
      return std::ranges::count(other.used_inputs(), input) != 0;
    };
    return value.node->type == type::UnaryOp && value.node->attributes.whole(0) == kLog &&
           call_.operation.op == Op::softmax && is_computed(input) &&
           run_[input].node->index == region_.norm->nodes.back() &&
           std::ranges::count_if(run_, reads_it) == 1;
  }

  /// A layer's weights have an entry for each slice along the first axis. But a PReLU may have one slope for
  /// all, and a Bias takes a blob of 1 or 2 dims for one channel.
  Status read_weights(const Node& node, IndexMap map, const Dims& sizes, std::span<Expression> arguments) {
    const HostBlobs& vectors = node.weights->host();
    const int64_t length = vectors.empty() ? 0 : vectors[0].w;
    const bool has_one = (node.type == type::PReLU && length == 1) ||
                         (node.type == type::Bias && length > 0 && sizes.rank() < 3);
    if (!has_one && length != sizes[0])
      return unsupported("a ", name_of_type(node.type), " does not fit its blob");
    for (size_t index = 0; index < vectors.size(); ++index) {
      VKNORM_LET(expression,
                 read_constant({node.weights, index, sizes_along(sizes, has_one ? 0 : 1)}, map, sizes));
      arguments[index] = expression;
    }
    return {};
  }

  /// The constant is broadcast to a blob that has `sizes` and `map`.
  Result<Expression> read_constant(const Constant& constant, IndexMap map, const Dims& sizes) {
    VKNORM_LET(own_map, builder_.broadcast_map(map, sizes, constant.sizes));
    return read({.constant = constant}, {own_map});
  }

  Result<Expression> emit_norm(int index, const Route& route) {
    const std::optional<int> input = input_of_norm(graph_, *region_.norm, run_, index);
    if (!input) return unsupported("the app has fed or extracted a blob inside the norm");
    if (route.is_broadcast || route.is_cut || call_.has_norm || !follows_batch(index))
      return unsupported("the norm's result is broadcast or sliced, or the norm would have to run twice");
    const Dims sizes = sizes_of(*input);
    VKNORM_LET(norm, region_.norm->describe(graph_, *region_.norm, sizes));
    call_.operation = norm.operation;
    call_.spans_pixels = spans_pixels(norm, *input);
    call_.grows_with_pixels =
        norm.operation.op == Op::l2norm || (norm.operation.op != Op::grn && std::abs(norm.gain - 1) > 0.01);
    VKNORM_TRY(builder_.set_axis_kinds(norm, route.map, sizes));
    const bool can_store_sum = norm.operation.op != Op::softmax;
    VKNORM_LET(reduced, emit(*input, {.map = route.map, .is_last = false, .is_norm_input = can_store_sum}));
    if (reduced.value != call_.steps.last_value()) return unsupported("its input would have to be broadcast");
    // The steps after the reduction can use no earlier value but the norm's input.
    emitted_ = {{{*input, route.map}, reduced}};
    call_.has_norm = true;

    Expression result = Expression(call_.steps, call_.steps.reduce()) * static_cast<float>(norm.gain);
    if (norm.weight) {
      VKNORM_LET(weight, read_constant(*norm.weight, route.map, sizes));
      result = result * weight;
    }
    if (norm.bias) {
      VKNORM_LET(bias, read_constant(*norm.bias, route.map, sizes));
      result = result + bias;
    }
    return norm.operation.op == Op::grn ? result + reduced : result;
  }

  /// A norm along one axis is taken to be a pixel's or a token's own. But converters also spell a GroupNorm
  /// so: without weights and between two Reshapes, the first of which joins whole channels into rows. Where a
  /// row is a single channel, only its length tells it from a token.
  bool spans_pixels(const Norm& norm, int input) const {
    if (operator_of(norm.operation.op).has(Trait::channels) || std::popcount(norm.reduced) > 1) return true;
    const Node* before = graph_.producer(graph_.source_of(region_.norm->entries[0]));
    const std::vector<int>& readers = graph_.edges[graph_.nodes[region_.norm->nodes.back()].top()].readers;
    const Dims image = sizes_of(run_[input].is_pending() ? run_[input].inputs[0] : input);
    const int64_t rows = element_count(sizes_along(sizes_of(input), ~norm.reduced));
    const int64_t channels = image[image.rank() > 2 && image[0] == 1 ? 1 : 0];  // After a batch axis.
    return norm.operation.op == Op::layernorm && !norm.weight && channels % rows == 0 &&
           (rows < channels || rows * rows < element_count(image)) && before != nullptr &&
           before->type == type::Reshape && !readers.empty() &&
           graph_.nodes[readers[0]].type == type::Reshape;
  }

  Result<Expression> emit_rotary_embedding(int index, Route route) {
    const Value& value = run_[index];
    if (!std::exchange(route.is_last, false) || route.is_cut || !follows_batch(value.inputs[0]))
      return unsupported("a rotary embedding is not its last step");
    VKNORM_LET(subject, emit(value.inputs[0], route));
    VKNORM_TRY(builder_.add_rotary_embedding(value, route.map,
                                             {source_of(value.inputs[1]), source_of(value.inputs[2])}));
    return subject;
  }

  /// For an input of a Concat or a Padding that is only copied. It may be a constant.
  Result<Expression> read_whole_part() {
    VKNORM_TRY(builder_.add_operand(kInputOperand, source_of(computed_), Space::kRowMajor).status());
    return Expression(call_.steps, shader::kInputValue);
  }

  /// Makes an operand of a value in memory. The first that is not broadcast becomes the call's input.
  Result<Expression> read(const Source& source, const Route& route) {
    if (source.constant && element_count(source.constant->sizes) == 1)
      return number(source.constant->weights->host()[source.constant->index][0]);
    const bool is_whole = !source.constant && !route.is_broadcast && follows_batch(source.value);
    const bool has_one_item = source.constant || run_[source.value].shape.n == 1;
    const OperandUse* use = is_whole ? &kWholeAfter : &kAfter;
    if (has_one_item && builder_.is_like_weights(route.map)) use = &kWeights;
    if (!call_.has_norm) use = is_whole && !has_input() ? &kInputOperand : &kBefore;
    VKNORM_LET(slot, builder_.add_operand(*use, source, route.map));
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
  std::map<std::pair<int, IndexMap>, Expression> emitted_;  ///< By value and map.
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
  std::vector<Box> places = {{{}, last.shape.sizes()}};
  if (last.node->type == type::Concat || last.node->type == type::Padding) {
    std::vector<BlobShape> shapes;
    parts.assign(last.used_inputs().begin(), last.used_inputs().end());
    for (const int part : parts) shapes.push_back(run[part].shape);
    places = *places_of_inputs(*last.node, shapes);  // It has not failed, since the result has a shape.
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
