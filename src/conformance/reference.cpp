#include "conformance/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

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
  return static_cast<size_t>(element_count(axes(shape, first, last)));
}

bool per_channel(const Operation& operation) {
  return operation.op == Op::groupnorm || operation.op == Op::instancenorm || operation.op == Op::grn;
}

bool is_softmax(const Operation& operation) {
  return operation.op == Op::softmax || operation.op == Op::logsoftmax;
}

/// The axes that the weight spans are [first, last).
std::pair<int, int> weight_axes(const Operation& operation, int rank) {
  if (operation.op == Op::fwht || operation.channels_last) return {rank - 1, rank};
  if (per_channel(operation) || operation.over_channels) return {1, 2};
  const int first = operation.axis < 0 ? operation.axis + rank : operation.axis;
  return {first, is_softmax(operation) ? first + 1 : rank};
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

/// Where the value lies that broadcasts to `element` of a tensor of `shape`.
size_t broadcast_index(const Dims& shape, const Dims& own_shape, size_t element) {
  size_t index = 0;
  size_t stride = 1;
  for (int from_end = 1; from_end <= own_shape.rank(); ++from_end) {
    const auto size = static_cast<size_t>(shape[shape.rank() - from_end]);
    const auto own_size = static_cast<size_t>(own_shape[own_shape.rank() - from_end]);
    index += element % size % own_size * stride;
    element /= size;
    stride *= own_size;
  }
  return index;
}

/// A function from an element of the input to the operand's value there.
auto broadcast(const Inputs& inputs, std::string_view name, double if_absent) {
  const auto found = inputs.broadcasts.find(name);
  const Broadcast* operand = found == inputs.broadcasts.end() ? nullptr : &found->second;
  return [&inputs, operand, if_absent](size_t element) {
    return operand == nullptr ? if_absent
                              : operand->values[broadcast_index(inputs.shape, operand->shape, element)];
  };
}

/// Returns what goes into the reduction: gate * input + residual. A softmax's `scale` acts as its gate.
const Values& add_residual(const Inputs& inputs, double scale, Outputs& outputs) {
  const bool gated = inputs.broadcasts.contains("gate");
  if (inputs.residual.empty() && !gated && scale == 1) return inputs.input;
  const auto gate = broadcast(inputs, "gate", scale);
  const bool is_full = inputs.residual.size() == inputs.input.size();
  for (size_t element = 0; element < inputs.input.size(); ++element) {
    const size_t index = is_full ? element : broadcast_index(inputs.shape, inputs.residual_shape, element);
    const double product = static_cast<float>(gate(element) * inputs.input[element]);
    outputs.sum.push_back(
        static_cast<float>(product + (inputs.residual.empty() ? 0 : inputs.residual[index])));
  }
  return outputs.sum;
}

double activate(const Operation& operation, double x) {
  switch (operation.activation) {
    case Activation::silu:
      return x / (1 + std::exp(-x));
    case Activation::gelu:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Activation::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::leaky_relu:
      return x < 0 ? operation.slope * x : x;
    case Activation::none:
      break;
  }
  return x;
}

double divisor(const Operation& operation, double variance) {
  const bool is_l2 = operation.op == Op::l2norm;
  const double eps = operation.eps.value_or(is_l2 ? 1e-12F : 1e-5F);
  const EpsMode mode = operation.eps_mode.value_or(is_l2 ? EpsMode::floor : EpsMode::inside);
  if (mode == EpsMode::inside) return std::sqrt(variance + eps);
  return mode == EpsMode::outside ? std::sqrt(variance) + eps : std::max(std::sqrt(variance), eps);
}

/// Computes GRN's factor for each channel. It plays the part of rstd.
void find_responses(const Operation& operation, size_t channels, const Values& squares, Values& factors) {
  for (size_t first = 0; first < squares.size(); first += channels) {
    double mean = 0;
    for (size_t at = first; at < first + channels; ++at)
      mean += std::sqrt(squares[at]) / static_cast<double>(channels);
    for (size_t at = first; at < first + channels; ++at)
      factors[at] = std::sqrt(squares[at]) / (mean + operation.eps.value_or(1e-6F));
  }
}

/// Fills in the mean, which is 0 unless the operator has one, and the other statistics of each group of `x`.
void measure_groups(const Operation& operation, const Dims& shape, const Values& x, Outputs& outputs) {
  const Op op = operation.op;
  const bool has_mean = op == Op::layernorm || op == Op::groupnorm || op == Op::instancenorm;
  const Dims statistics = statistics_shape(operation, shape);
  const size_t groups = product(statistics, 0, statistics.rank());
  Values& counts = outputs.count = Values(groups);
  Values sums(groups);
  for_each_element(operation, shape, [&](size_t element, size_t group, size_t) {
    counts[group] += 1;
    sums[group] += x[element];
  });
  for (size_t group = 0; group < groups; ++group)
    outputs.mean.push_back(has_mean ? sums[group] / counts[group] : 0);

  Values squares(groups);
  for_each_element(operation, shape, [&](size_t element, size_t group, size_t) {
    const double centred = x[element] - outputs.mean[group];
    squares[group] += centred * centred;
  });
  for (size_t group = 0; group < groups; ++group) {
    outputs.spread.push_back(std::sqrt(squares[group] / counts[group]));
    const double shares = op == Op::l2norm ? 1 : counts[group] - operation.correction;
    outputs.rstd.push_back(counts[group] == 0 ? NAN : 1 / divisor(operation, squares[group] / shares));
  }
  if (op == Op::grn) find_responses(operation, static_cast<size_t>(statistics[1]), squares, outputs.rstd);
}

void apply_rotary_embedding(const Operation& operation, const Inputs& inputs, Values& y) {
  const Broadcast& cosines = inputs.broadcasts.at("rope_cos");
  const Broadcast& sines = inputs.broadcasts.at("rope_sin");
  const auto half = static_cast<size_t>(last_size(inputs.shape) / 2);
  // Tables as wide as the row have entries of their own for its second half.
  const size_t b_offset = last_size(cosines.shape) == last_size(inputs.shape) ? half : 0;
  for (size_t row = 0; row < y.size(); row += 2 * half) {
    const double* cos = &cosines.values[broadcast_index(inputs.shape, cosines.shape, row)];
    const double* sin = &sines.values[broadcast_index(inputs.shape, sines.shape, row)];
    for (size_t pair = 0; pair < half; ++pair) {
      double& a = y[row + (operation.rope_interleaved ? 2 * pair : pair)];
      double& b = y[row + (operation.rope_interleaved ? 2 * pair + 1 : pair + half)];
      const double turned_a = a * cos[pair] - b * sin[pair];
      b = a * sin[pair + b_offset] + b * cos[pair + b_offset];
      a = turned_a;
    }
  }
}

/// Divides each block by its scale, without rounding, and returns the scales.
Values quantize_blocks(size_t block, Values& values) {
  Values scales;
  for (size_t start = 0; start < values.size(); start += block) {
    const std::span part = std::span(values).subspan(start, block);
    double largest = 0;
    for (const double value : part) {
      if (std::isnan(value) || std::abs(value) > largest) largest = std::abs(value);
    }
    scales.push_back(largest / 127);
    for (double& value : part) value = largest == 0 ? 0 : (std::isinf(largest) ? NAN : value / scales.back());
  }
  return scales;
}

Outputs norm_reference(const Operation& operation, const Inputs& inputs) {
  Outputs outputs;
  const Values& x = add_residual(inputs, 1, outputs);
  measure_groups(operation, inputs.shape, x, outputs);
  if (inputs.broadcasts.contains("mean_in")) outputs.mean = inputs.get("mean_in");
  if (inputs.broadcasts.contains("rstd_in")) outputs.rstd = inputs.get("rstd_in");

  const auto mod_scale = broadcast(inputs, "mod_scale", 0);
  const auto mod_shift = broadcast(inputs, "mod_shift", 0);
  const auto add_after = broadcast(inputs, "add_after", 0);
  outputs.output.resize(x.size());
  for_each_element(operation, inputs.shape, [&](size_t element, size_t group, size_t weight) {
    double y = (x[element] - (operation.keep_mean ? 0 : outputs.mean[group])) * outputs.rstd[group];
    y *= (inputs.weight.empty() ? 1 : inputs.weight[weight]) + operation.weight_offset;
    y += inputs.bias.empty() ? 0 : inputs.bias[weight];
    if (operation.op == Op::grn) y += x[element];
    y = y * (operation.mod_offset + mod_scale(element)) + mod_shift(element);
    outputs.output[element] = activate(operation, y) + add_after(element);
  });
  if (inputs.broadcasts.contains("rope_cos")) apply_rotary_embedding(operation, inputs, outputs.output);
  if (operation.rotate > 0)
    transform_blocks({.op = Op::fwht}, static_cast<size_t>(operation.rotate), outputs.output);
  if (!operator_of(operation.op).has(Trait::centred)) outputs.mean.clear();
  return outputs;
}

Outputs softmax_reference(const Operation& operation, const Inputs& inputs) {
  Outputs outputs;
  const Values& x = add_residual(inputs, operation.scale.value_or(1), outputs);
  const auto rows = static_cast<size_t>(element_count(statistics_shape(operation, inputs.shape)));
  Values peaks(rows, -HUGE_VAL);
  Values sums(rows);
  const auto each = [&](const auto& visit) {
    for_each_element(operation, inputs.shape,
                     [&](size_t element, size_t row, size_t) { visit(element, row); });
  };
  each([&](size_t element, size_t row) { peaks[row] = std::max(peaks[row], x[element]); });
  each([&](size_t element, size_t row) { sums[row] += std::exp(x[element] - peaks[row]); });
  outputs.output.resize(x.size());
  each([&](size_t element, size_t row) {
    const double logarithm = x[element] - peaks[row] - std::log(sums[row]);
    outputs.output[element] = operation.op == Op::softmax ? std::exp(logarithm) : logarithm;
  });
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
  if (!operation.inverse) apply_signs();
  transform_blocks(operation, operation.block > 0 ? static_cast<size_t>(operation.block) : width, y);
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
  if (operand == "residual") residual_shape = its_shape;
  (field != nullptr ? this->*field : broadcasts[operand].values) = std::move(values);
}

Values Outputs::*Outputs::field(std::string_view operand) {
  static const std::map<std::string_view, Values Outputs::*> kFields = {{"output", &Outputs::output},
                                                                        {"sum", &Outputs::sum},
                                                                        {"mean", &Outputs::mean},
                                                                        {"rstd", &Outputs::rstd},
                                                                        {"scale_out", &Outputs::scale_out}};
  return kFields.at(operand);
}

Outputs reference(const Operation& operation, const Inputs& inputs) {
  const auto compute = operation.op == Op::fwht
                           ? fwht_reference
                           : (is_softmax(operation) ? softmax_reference : norm_reference);
  Outputs outputs = compute(operation, inputs);
  const int64_t block = operation.quant_block > 0 ? operation.quant_block : last_size(inputs.shape);
  if (inputs.quantized) outputs.scale_out = quantize_blocks(static_cast<size_t>(block), outputs.output);
  return outputs;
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
