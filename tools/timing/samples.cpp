#include "samples.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "host/device_call.h"

namespace vknorm::bench {
namespace {

using conformance::Values;

/// Of a long group, this many elements at each end are compared.
constexpr size_t kSampleElements = 8192;

/// Samples that are further apart are fetched apart.
constexpr int64_t kMaxGap = 1 << 14;

/// A box within a tensor.
struct Part {
  Dims first;
  Dims shape;
};

/// In row-major order.
void add_addresses(const Tensor& tensor, const Part& part, int axis, int64_t address,
                   std::vector<int64_t>& all) {
  if (axis == tensor.shape.rank()) return all.push_back(address);
  const int64_t stride = tensor.strides[axis];
  for (int64_t index = part.first[axis]; index < part.first[axis] + part.shape[axis]; ++index) {
    const int64_t distance = axis == tensor.packed_axis ? index / 4 * stride + index % 4 : index * stride;
    add_addresses(tensor, part, axis + 1, address + distance, all);
  }
}

std::vector<int64_t> addresses_of(const Tensor& tensor, const Part& part) {
  std::vector<int64_t> all;
  add_addresses(tensor, part, 0, tensor.offset, all);
  return all;
}

/// A whole row or group, or for GRN a whole sample, `thirds` of the way along each axis that it does not
/// span.
Part choose_part(const Operation& operation, const Dims& shape, int channel_axis, int64_t thirds) {
  const int rank = shape.rank();
  Part part = {shape, shape};
  for (int axis = 0; axis < rank; ++axis) {
    const int row_axis = operation.over_channels ? 1 : (operation.axis + rank) % rank;
    if (channel_axis < 0 ? axis != row_axis : axis == 0) part.shape[axis] = 1;
    if (axis == channel_axis && operation.op != Op::grn)
      part.shape[axis] = operation.op == Op::groupnorm ? shape[axis] / operation.groups : 1;
    part.first[axis] = (shape[axis] / part.shape[axis] - 1) * thirds / 3 * part.shape[axis];
  }
  return part;
}

/// What goes with that part of the input, in an operand that has as many axes or is statistics.
Part part_of(const Tensor& tensor, const Dims& input, const Part& part) {
  Part own = {tensor.shape, tensor.shape};
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    own.first[axis] = part.first[axis] * tensor.shape[axis] / input[axis];
    own.shape[axis] = std::max<int64_t>(part.shape[axis] * tensor.shape[axis] / input[axis], 1);
  }
  return own;
}

}  // namespace

std::vector<Sample> take_samples(const Operation& operation, const Operands& operands,
                                 const std::vector<float>& weight, const std::vector<float>& bias,
                                 const Source& source) {
  const Dims& shape = operands.input.shape;
  const bool by_channel = operator_of(operation.op).has(Trait::channels);
  const int channel_axis = !by_channel ? -1 : (operation.channels_last ? shape.rank() - 1 : 1);
  std::vector<Sample> samples;
  for (const int64_t thirds : {1, 3}) {
    const Part part = choose_part(operation, shape, channel_axis, thirds);
    conformance::Inputs inputs{.shape = part.shape, .quantized = operands.scale_out.has_value()};
    for (const auto& [name, role, tensor] : tensors_of(operands)) {
      if (is_written(role)) continue;
      const Part own = part_of(tensor, shape, part);
      Values values;
      for (const int64_t address : addresses_of(tensor, own)) values.push_back(source(tensor, address));
      inputs.set(name, own.shape, std::move(values));
    }
    const auto own_part = [&](const std::vector<float>& all) {
      if (!by_channel || all.empty()) return Values(all.begin(), all.end());
      const auto first = all.begin() + part.first[channel_axis];
      return Values(first, first + part.shape[channel_axis]);
    };
    (operation.op == Op::fwht ? inputs.signs : inputs.weight) = own_part(weight);
    inputs.bias = own_part(bias);
    Operation one_group = operation;
    one_group.groups = 1;
    const conformance::Outputs outputs = conformance::reference(one_group, inputs);

    const std::vector<int64_t> addresses = addresses_of(operands.output, part);
    for (size_t index = 0; index < addresses.size(); ++index) {
      if (std::min(index, addresses.size() - 1 - index) >= kSampleElements) continue;
      samples.push_back(
          {addresses[index], outputs.output[index], inputs.quantized ? outputs.scale_out[0] : 0});
    }
  }
  std::ranges::sort(samples, {}, &Sample::address);
  return samples;
}

Result<double> largest_error(const std::vector<Sample>& samples, DType type, const Buffer& output) {
  double worst = 0;
  for (auto sample = samples.begin(); sample != samples.end();) {
    auto last = sample;
    while (last + 1 != samples.end() && last[1].address - last->address <= kMaxGap) ++last;
    const int64_t first = sample->address;
    const auto count = static_cast<size_t>(last->address - first + 1);
    std::vector<std::byte> stored(count * static_cast<size_t>(element_bytes(type)));
    VKNORM_TRY(output.read(stored.data(), stored.size(), static_cast<uint64_t>(first * element_bytes(type))));
    const std::vector<float> got = decode(type, stored.data(), count);
    for (; sample <= last; ++sample) {
      const double distance = std::abs(got[static_cast<size_t>(sample->address - first)] - sample->expected);
      const double error = type == DType::i8
                               ? (distance - 0.5) / (1 / sample->step + std::abs(sample->expected))
                               : distance / (1 + std::abs(sample->expected));
      worst = std::max(worst, std::isnan(error) ? HUGE_VAL : error);
    }
  }
  return worst;
}

}  // namespace vknorm::bench
