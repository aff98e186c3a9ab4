// The neighbours that a fusion can absorb: a row each, and what it adds to the call.
#include <cmath>

#include "ncnn/fusion/call_writer.h"

namespace vknorm::plugin {
namespace {

template <int kType>
bool is_a(const Graph& /*graph*/, const Node& node, size_t position) {
  return node.type == kType && position == 0;
}

bool reshapes(const Graph& /*graph*/, const Node& node, size_t /*position*/) {
  return is_reshape(node);
}

bool adds(const Graph& /*graph*/, const Node& node, size_t /*position*/) {
  return binary_op_of(node) == BinaryOp::add || (binary_op_of(node) == BinaryOp::subtract && scalar_of(node));
}

bool multiplies(const Graph& /*graph*/, const Node& node, size_t /*position*/) {
  return binary_op_of(node) == BinaryOp::multiply;
}

/// By a number, which may also divide.
bool scales(const Graph& graph, const Node& node, size_t position) {
  const bool divides = binary_op_of(node) == BinaryOp::divide && position == 0;
  return (divides || multiplies(graph, node, position)) &&
         (scalar_of(node) || graph.is_number(node.bottom(1 - position)));
}

Result<float> factor_of(const CallWriter& call, const Neighbour& step) {
  const std::optional<float> number =
      step.inputs.empty() ? scalar_of(*step.node) : call.graph().number_of(step.inputs[0].blob);
  const float factor =
      binary_op_of(*step.node) == BinaryOp::divide ? 1 / number.value_or(0) : number.value_or(0);
  if (number && std::isfinite(factor)) return factor;
  return unsupported("its factor is no finite number");
}

Status scale_input(CallWriter& call, const Neighbour& step) {
  VKNORM_LET(factor, factor_of(call, step));
  VKNORM_TRY(call.keeps_sizes(step));
  call.operation().scale = factor;
  return {};
}

Status scale_result(CallWriter& call, const Neighbour& step) {
  VKNORM_LET(factor, factor_of(call, step));
  VKNORM_TRY(call.keeps_sizes(step));
  return call.multiply(factor);
}

Status multiply_result(CallWriter& call, const Neighbour& step) {
  VKNORM_LET(factor, call.side_input(step));
  return call.multiply(factor, step.inputs[0].offset);
}

Status add_to_result(CallWriter& call, const Neighbour& step) {
  VKNORM_LET(term, call.side_input(step));
  return call.add(term);
}

/// ncnn's Scale has a factor, and perhaps a bias, for each slice along the first axis.
Status scale_slices(CallWriter& call, const Neighbour& step) {
  const Weights& weights = step.node->tap->weights();
  for (size_t index = 0; index < weights.host().size(); ++index) {
    if (weights.host()[index].w != call.sizes()[0]) return unsupported("a Scale does not fit its blob");
    VKNORM_LET(vector, call.constant({&weights, index, sizes_along(call.sizes(), 1)}));
    VKNORM_TRY(index == 0 ? call.multiply(vector) : call.add(vector));
  }
  return {};
}

Status activate(CallWriter& call, const Neighbour& step) {
  const Node& node = *step.node;
  Activation& activation = call.operation().activation;
  if (node.type == type::Swish) activation = Activation::silu;
  if (node.type == type::GELU)
    activation = node.attributes.whole(0) != 0 ? Activation::gelu_tanh : Activation::gelu;
  if (node.type == type::ReLU)
    activation = node.attributes.real(0) != 0 ? Activation::leaky_relu : Activation::relu;
  if (activation == Activation::leaky_relu) call.operation().slope = node.attributes.real(0);
  return call.advance(kActivationStage).status();
}

/// A table has a row for each h, of which the first half of w is read, unless halves have a table of all w.
Status rotate_pairs(CallWriter& call, const Neighbour& step) {
  const bool interleaved = call.operation().rope_interleaved = step.node->attributes.whole(0) != 0;
  const int64_t width = call.sizes()[call.sizes().rank() - 1];
  VKNORM_LET(cosines, call.sizes_of(step.inputs[0].blob));
  const bool reads_all =
      !interleaved && cosines[cosines.rank() - 1] == width && rotary_halves_have_own_columns();
  const int64_t columns = reads_all ? width : width / 2;
  VKNORM_TRY(call.read_table(&Operands::rope_cos, step.inputs[0].blob, columns));
  VKNORM_TRY(call.read_table(&Operands::rope_sin, step.inputs[1].blob, columns));
  return call.advance(kRopeStage).status();
}

Status change_view(CallWriter& call, const Neighbour& step) {
  return call.pass_view(step);
}

constexpr unsigned kFactorStages = kWeightStage | kModScaleStage;

// clang-format off
constexpr auto kPatterns = std::to_array<Pattern>({
    {"Permute", Side::before, 0, is_a<type::Permute>, change_view},
    {"Reshape", Side::before, 0, reshapes, change_view},
    {"Split", Side::before, kSumStage, is_a<type::Split>,
     [](CallWriter& call, const Neighbour& step) { return call.write_sum(step); }},
    {"Add", Side::before, kResidualStage, adds,
     [](CallWriter& call, const Neighbour& step) { return call.read_before(&Operands::residual, step); }},
    {"Mul", Side::before, kGateStage, multiplies,
     [](CallWriter& call, const Neighbour& step) { return call.read_before(&Operands::gate, step); }},
    {"Mul", Side::before, kScaleStage, scales, scale_input},

    {"Permute", Side::after, 0, is_a<type::Permute>, change_view},
    {"Reshape", Side::after, 0, reshapes, change_view},
    {"Mul", Side::after, kFactorStages, scales, scale_result},
    {"Mul", Side::after, kFactorStages, multiplies, multiply_result},
    {"Add", Side::after, kBiasStage | kModShiftStage | kAddAfterStage, adds, add_to_result},
    {"Scale", Side::after, kFactorStages, is_a<type::Scale>, scale_slices},
    {"Swish", Side::after, kActivationStage, is_a<type::Swish>, activate},
    {"GELU", Side::after, kActivationStage, is_a<type::GELU>, activate},
    {"ReLU", Side::after, kActivationStage, is_a<type::ReLU>, activate},
    {"RotaryEmbed", Side::after, kRopeStage, is_a<type::RotaryEmbed>, rotate_pairs},
});
// clang-format on

}  // namespace

std::span<const Pattern> patterns() {
  return kPatterns;
}

}  // namespace vknorm::plugin
