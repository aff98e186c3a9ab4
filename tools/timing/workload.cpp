#include "workload.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/errors.h"
#include "base/sizes.h"
#include "vknorm/host.h"

namespace vknorm::bench {
namespace {

using conformance::Op;

/// Of a long group, this many elements at each end are compared.
constexpr size_t kSampleElements = 8192;

}  // namespace

std::optional<Workload> Workload::make(const SuiteCase& suite_case, DType type, Variant variant) {
  Workload workload;
  workload.suite_case = suite_case;
  workload.type = type;
  workload.variant = variant;
  const Dims& shape = suite_case.shape;
  const int packed_axis = workload.by_channel() ? 1 : 0;
  if (variant == Variant::pack4 && (shape.rank() < 2 || shape[packed_axis] % 4 != 0)) return std::nullopt;
  if (variant == Variant::channels_last && (!workload.by_channel() || shape.rank() < 2)) return std::nullopt;
  if (variant == Variant::rotated && !workload.has_residual()) return std::nullopt;
  return workload;
}

bool Workload::by_channel() const {
  return suite_case.op == Op::groupnorm || suite_case.op == Op::instancenorm;
}

bool Workload::has_residual() const {
  return variant >= Variant::fused && !by_channel() && suite_case.op != Op::fwht;
}

int64_t Workload::residual_offset() const {
  return round_up(element_count(suite_case.shape), 128);
}

uint64_t Workload::bytes() const {
  const int64_t elements = element_count(suite_case.shape) + (has_residual() ? residual_offset() : 0);
  return static_cast<uint64_t>(elements * element_bytes(type));
}

conformance::Operation Workload::operation() const {
  // A transform of 3, 5 or 7 times a power of two takes the order 12, 20 or 28.
  const auto size = static_cast<uint64_t>(suite_case.shape[suite_case.shape.rank() - 1]);
  const auto odd_part = static_cast<int>(std::min<uint64_t>(size >> std::countr_zero(size), 8));
  return {.op = suite_case.op,
          .activation = variant == Variant::fused && by_channel() ? Activation::silu : Activation::none,
          .rotate = variant == Variant::rotated ? int64_t{1} << std::countr_zero(size) : 0,
          .channels_last = variant == Variant::channels_last,
          .groups = suite_case.groups,
          .order = suite_case.op == Op::fwht && odd_part < 8 && odd_part > 1 ? 4 * odd_part : 1};
}

/// Weights stay near 1 in size and biases small, so that a chain's data stays random to its end.
std::vector<float> Workload::weights(bool bias) const {
  const Dims& shape = suite_case.shape;
  const bool transform = suite_case.op == Op::fwht;
  if (transform ? bias || variant != Variant::fused : bias && suite_case.op == Op::rmsnorm) return {};
  std::vector<float> values(static_cast<size_t>(shape[by_channel() ? 1 : shape.rank() - 1]));
  for (size_t index = 0; index < values.size(); ++index) {
    const double noise = random_element(DType::f32, static_cast<int64_t>(2 * index) + (bias ? 1 : 0));
    values[index] = static_cast<float>((bias ? 0 : std::copysign(1, noise)) + (transform ? 0 : noise / 256));
  }
  return values;
}

Result<Layer> Workload::make_layer(const std::shared_ptr<Device>& device) const {
  Layer layer = vknorm::make_layer(operation());
  VKNORM_TRY(layer.load_weights(weights(false), weights(true)));
  VKNORM_TRY(layer.create_pipeline(device));
  return layer;
}

Tensor Workload::tensor(const BufferRange& memory) const {
  const Dims& shape = suite_case.shape;
  if (variant == Variant::pack4) return packed_tensor(type, shape, by_channel() ? 1 : 0, memory);
  if (variant != Variant::channels_last) return dense_tensor(type, shape, memory);
  Dims moved = {shape[0]};
  for (int axis = 2; axis < shape.rank(); ++axis) moved.push_back(shape[axis]);
  moved.push_back(shape[1]);
  return dense_tensor(type, moved, memory);
}

Operands Workload::operands(const Arena& arena, int side) const {
  const bool in_place = variant == Variant::pack4;
  Operands operands;
  operands.input = tensor(arena.side(in_place ? 0 : side).range());
  operands.output = tensor(arena.side(in_place ? 0 : 1 - side).range());
  if (has_residual()) {
    operands.residual = operands.input;
    operands.sum = operands.output;
    operands.residual->offset = operands.sum->offset = residual_offset();
  }
  return operands;
}

/// Either kind of case is [batch, channels, length], where a row is a channel of its own.
void Workload::add_samples(int64_t group) {
  const Dims& shape = suite_case.shape;
  const int64_t elements = element_count(shape);
  const int64_t length = by_channel() ? elements / shape[0] / shape[1] : shape[shape.rank() - 1];
  const int64_t channels = by_channel() ? shape[1] : elements / length;
  const int64_t group_channels = suite_case.op == Op::groupnorm ? channels / suite_case.groups : 1;
  const int64_t pack_rows = by_channel() ? 1 : channels / shape[0];  // Between two rows of a pack.
  const auto address = [&](int64_t row, int64_t position) {
    if (variant == Variant::channels_last)
      return (row / channels * length + position) * channels + row % channels;
    if (variant != Variant::pack4) return row * length + position;
    const int64_t packed = row / pack_rows;
    return ((packed / 4 * pack_rows + row % pack_rows) * length + position) * 4 + packed % 4;
  };

  conformance::Inputs inputs{.shape = {1, group_channels, length}};
  std::vector<int64_t> addresses;
  for (int64_t row = group * group_channels; row < (group + 1) * group_channels; ++row) {
    for (int64_t position = 0; position < length; ++position) {
      addresses.push_back(address(row, position));
      inputs.input.push_back(random_element(type, addresses.back()));
      if (has_residual())
        inputs.residual.push_back(random_element(type, addresses.back() + residual_offset()));
    }
  }
  const auto own_part = [&](const std::vector<float>& all) {
    if (!by_channel() || all.empty()) return conformance::Values(all.begin(), all.end());
    const auto first = all.begin() + group * group_channels % channels;
    return conformance::Values(first, first + group_channels);
  };
  (suite_case.op == Op::fwht ? inputs.signs : inputs.weight) = own_part(weights(false));
  inputs.bias = own_part(weights(true));
  conformance::Operation one_group = operation();
  one_group.groups = 1;
  one_group.channels_last = false;
  const conformance::Outputs outputs = conformance::reference(one_group, inputs);

  const size_t count = std::min(static_cast<size_t>(length), kSampleElements);
  for (const size_t first : {size_t{0}, addresses.size() - count}) {
    Sample& sample = samples_.emplace_back();
    for (size_t index = first; index < first + count; ++index) {
      sample.addresses.push_back(addresses[index]);
      sample.expected.push_back(outputs.output[index]);
    }
    if (count == addresses.size()) break;
  }
}

void Workload::compute_reference() {
  if (!samples_.empty()) return;
  const Dims& shape = suite_case.shape;
  const int64_t per_sample = suite_case.op == Op::groupnorm ? suite_case.groups : shape[1];
  const int64_t groups =
      by_channel() ? shape[0] * per_sample : element_count(shape) / shape[shape.rank() - 1];
  for (const int64_t group : {groups / 3, groups - 1}) add_samples(group);
}

Result<double> Workload::max_error(const Arena& arena) const {
  if (samples_.empty()) return invalid("the reference was not computed");
  double worst = 0;
  const Buffer& output = arena.side(variant == Variant::pack4 ? 0 : 1);
  for (const Sample& sample : samples_) {
    const int64_t first = sample.addresses.front();
    const auto count = static_cast<size_t>(sample.addresses.back() - first + 1);
    std::vector<std::byte> stored(count * static_cast<size_t>(element_bytes(type)));
    VKNORM_TRY(output.read(stored.data(), stored.size(), static_cast<uint64_t>(first * element_bytes(type))));
    const std::vector<float> got = decode(type, stored.data(), count);
    for (size_t index = 0; index < sample.expected.size(); ++index) {
      const double expected = sample.expected[index];
      const double value = got[static_cast<size_t>(sample.addresses[index] - first)];
      const double error = std::abs(value - expected) / (1 + std::abs(expected));
      worst = std::max(worst, std::isnan(error) ? HUGE_VAL : error);
    }
  }
  return worst;
}

}  // namespace vknorm::bench
