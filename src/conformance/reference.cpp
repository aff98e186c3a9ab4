#include "conformance/reference.h"

#include <cmath>
#include <numbers>

#include "conformance/hadamard.h"

namespace vknorm::conformance {
namespace {

/// Null for an operand that is kept among the broadcasts.
Values Inputs::*input_field(std::string_view operand) {
  static const std::map<std::string_view, Values Inputs::*> kFields = {{"input", &Inputs::input},
                                                                       {"weight", &Inputs::weight},
                                                                       {"bias", &Inputs::bias},
                                                                       {"signs", &Inputs::signs},
                                                                       {"residual", &Inputs::residual}};
  return kFields.contains(operand) ? kFields.at(operand) : nullptr;
}

Dims axes(const Dims& shape, int first, int last) {
  return Dims(shape.begin() + first, static_cast<size_t>(last - first));
}

size_t product(const Dims& shape, int first, int last) {
  size_t count = 1;
  for (const int64_t size : axes(shape, first, last)) count *= static_cast<size_t>(size);
  return count;
}

bool per_channel(const Operation& operation) {
  return operation.op == Op::groupnorm || operation.op == Op::instancenorm;
}

/// The axes that the weight spans are [first, last).
std::pair<int, int> weight_axes(const Operation& operation, int rank) {
  if (operation.op == Op::fwht || operation.channels_last) return {rank - 1, rank};
  if (per_channel(operation) || operation.over_channels) return {1, 2};
  return {operation.axis < 0 ? operation.axis + rank : operation.axis, rank};
}

/// Calls visit(element, group, weight) with the indices of each element, its group and its weight.
template <typename Visit>
void for_each_element(const Operation& operation, const Dims& shape, const Visit& visit) {
  const auto [first, last] = weight_axes(operation, shape.rank());
  const size_t before = product(shape, 0, first);
  const size_t weights = product(shape, first, last);
  const size_t after = product(shape, last, shape.rank());
  const size_t groups = operation.op == Op::groupnorm ? static_cast<size_t>(operation.groups) : weights;
  const size_t positions = operation.channels_last ? product(shape, 1, first) : 1;

  size_t element = 0;
  for (size_t outer = 0; outer < before; ++outer) {
    for (size_t weight = 0; weight < weights; ++weight) {
      for (size_t inner = 0; inner < after; ++inner) {
        const size_t group = per_channel(operation)
                                 ? outer / positions * groups + weight / ((weights + groups - 1) / groups)
                                 : outer * after + inner;
        visit(element++, group, weight);
      }
    }
  }
}

/// The operand's value that broadcasts to `element` of the input; 0 if it is absent.
double broadcast_value(const Inputs& inputs, std::string_view name, size_t element) {
  const auto found = inputs.broadcasts.find(name);
  if (found == inputs.broadcasts.end()) return 0;
  const Broadcast& operand = found->second;
  size_t index = 0;
  size_t stride = 1;
  for (int from_end = 1; from_end <= operand.shape.rank(); ++from_end) {
    const auto size = static_cast<size_t>(inputs.shape[inputs.shape.rank() - from_end]);
    const auto own_size = static_cast<size_t>(operand.shape[operand.shape.rank() - from_end]);
    index += element % size % own_size * stride;
    element /= size;
    stride *= own_size;
  }
  return operand.values[index];
}

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::silu:
      return x / (1 + std::exp(-x));
    case Activation::gelu:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::none:
      break;
  }
  return x;
}

void transform_blocks(const Matrix& slow, size_t block, std::optional<double> scale, Values& values) {
  for (size_t start = 0; start < values.size(); start += block) {
    hadamard_transform(slow, scale.value_or(1 / std::sqrt(static_cast<double>(block))),
                       std::span(values).subspan(start, block));
  }
}

/// Fills in the mean, which is 0 for RMSNorm, and the other statistics of each group of `x`.
void measure_groups(const Operation& operation, const Dims& shape, const Values& x, Outputs& outputs) {
  const Dims statistics = statistics_shape(operation, shape);
  const size_t groups = product(statistics, 0, statistics.rank());
  Values& counts = outputs.count = Values(groups);
  Values sums(groups);
  for_each_element(operation, shape, [&](size_t element, size_t group, size_t) {
    counts[group] += 1;
    sums[group] += x[element];
  });
  for (size_t group = 0; group < groups; ++group) {
    outputs.mean.push_back(operation.op == Op::rmsnorm ? 0 : sums[group] / counts[group]);
  }

  Values squares(groups);
  for_each_element(operation, shape, [&](size_t element, size_t group, size_t) {
    const double centred = x[element] - outputs.mean[group];
    squares[group] += centred * centred;
  });
  for (size_t group = 0; group < groups; ++group) {
    outputs.spread.push_back(std::sqrt(squares[group] / counts[group]));
    outputs.rstd.push_back(1 / std::sqrt(squares[group] / counts[group] + operation.eps));
  }
}

Outputs norm_reference(const Operation& operation, const Inputs& inputs) {
  Outputs outputs;
  for (size_t element = 0; element < inputs.residual.size(); ++element) {
    outputs.sum.push_back(static_cast<float>(inputs.input[element] + inputs.residual[element]));
  }
  const Values& x = inputs.residual.empty() ? inputs.input : outputs.sum;
  measure_groups(operation, inputs.shape, x, outputs);

  outputs.output.resize(x.size());
  for_each_element(operation, inputs.shape, [&](size_t element, size_t group, size_t weight) {
    double y = (x[element] - outputs.mean[group]) * outputs.rstd[group];
    y *= (inputs.weight.empty() ? 1 : inputs.weight[weight]) + operation.weight_offset;
    y += inputs.bias.empty() ? 0 : inputs.bias[weight];
    y *= 1 + broadcast_value(inputs, "mod_scale", element);
    y += broadcast_value(inputs, "mod_shift", element);
    outputs.output[element] = activate(operation.activation, y);
  });
  if (operation.rotate > 0) {
    transform_blocks(hadamard_matrix(1), static_cast<size_t>(operation.rotate), std::nullopt, outputs.output);
  }
  if (operation.op == Op::rmsnorm) outputs.mean.clear();
  return outputs;
}

Outputs fwht_reference(const Operation& operation, const Inputs& inputs) {
  const auto width = static_cast<size_t>(inputs.shape[inputs.shape.rank() - 1]);
  Outputs outputs{.output = inputs.input};
  Values& y = outputs.output;
  const auto apply_signs = [&] {
    if (inputs.signs.empty()) return;
    for (size_t element = 0; element < y.size(); ++element) y[element] *= inputs.signs[element % width];
  };
  const Matrix slow = hadamard_matrix(operation.order);

  if (!operation.inverse) apply_signs();
  transform_blocks(operation.inverse ? transposed(slow) : slow,
                   operation.block > 0 ? static_cast<size_t>(operation.block) : width, operation.scale, y);
  if (operation.inverse) apply_signs();
  return outputs;
}

}  // namespace

const Values& Inputs::get(std::string_view operand) const {
  const auto field = input_field(operand);
  return field != nullptr ? this->*field : broadcasts.at(operand).values;
}

void Inputs::set(std::string_view operand, const Dims& its_shape, Values values) {
  const auto field = input_field(operand);
  if (field == nullptr) broadcasts[operand].shape = its_shape;
  (field != nullptr ? this->*field : broadcasts[operand].values) = std::move(values);
}

Values Outputs::*Outputs::field(std::string_view operand) {
  static const std::map<std::string_view, Values Outputs::*> kFields = {{"output", &Outputs::output},
                                                                        {"sum", &Outputs::sum},
                                                                        {"mean", &Outputs::mean},
                                                                        {"rstd", &Outputs::rstd}};
  return kFields.at(operand);
}

Outputs reference(const Operation& operation, const Inputs& inputs) {
  return operation.op == Op::fwht ? fwht_reference(operation, inputs) : norm_reference(operation, inputs);
}

Dims weight_shape(const Operation& operation, const Dims& shape) {
  const auto [first, last] = weight_axes(operation, shape.rank());
  return axes(shape, first, last);
}

Dims statistics_shape(const Operation& operation, const Dims& shape) {
  const auto [first, last] = weight_axes(operation, shape.rank());
  if (per_channel(operation)) {
    return {shape[0], operation.op == Op::groupnorm ? operation.groups : shape[first]};
  }
  Dims kept = axes(shape, 0, first);
  for (const int64_t size : axes(shape, last, shape.rank())) kept.push_back(size);
  return kept;
}

}  // namespace vknorm::conformance
