#include "ncnn/fusion/neighbours.h"

#include <cmath>

namespace vknorm::plugin {

std::optional<Neighbour> as_neighbour(const Graph& graph, const Node& node) {
  const Attributes& given = node.attributes;
  const BinaryOp op = binary_op_of(node);
  const std::optional<float> scalar = scalar_of(node);
  if (op == BinaryOp::add) return {{"Add", shader::kAddStep, scalar.value_or(0)}};
  if (op == BinaryOp::subtract && scalar) return {{"Add", shader::kAddStep, -*scalar}};
  if (op == BinaryOp::multiply) return {{"Mul", shader::kMultiplyStep, scalar.value_or(0)}};
  if (op == BinaryOp::divide && scalar && std::isnormal(1 / *scalar))
    return {{"Mul", shader::kMultiplyStep, 1 / *scalar}};
  if (op == BinaryOp::divide && !scalar && graph.is_number(node.bottom(1)))
    return {{.name = "Mul", .step = shader::kMultiplyStep, .divides = true}};
  if (node.type == type::Swish) return {{"Swish", shader::kSiluStep}};
  if (node.type == type::GELU)
    return {{"GELU", given.whole(0) != 0 ? shader::kGeluTanhStep : shader::kGeluStep}};
  if (node.type == type::ReLU)
    return {{"ReLU", given.real(0) != 0 ? shader::kLeakyReluStep : shader::kPositivePartStep, given.real(0)}};
  if (is_reshape(node)) return {{"Reshape"}};
  for (const int type : {type::Permute, type::Scale, type::RotaryEmbed, type::Split}) {
    if (node.type == type) return {{name_of_type(type)}};
  }
  return std::nullopt;
}

}  // namespace vknorm::plugin
