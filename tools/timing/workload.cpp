#include "workload.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>

#include "base/errors.h"
#include "base/sizes.h"
#include "vknorm/host.h"

namespace vknorm::bench {
namespace {

/// An image [N, C, H, W] that lies in memory as [N, H, W, C], with this axis packed if four divides it. ncnn
/// packs H after a Permute, and W once a Reshape has made tokens of the pixels.
Tensor permuted_image(DType type, const Dims& shape, int packed_axis, const BufferRange& memory) {
  Tensor tensor = dense_tensor(type, shape, memory);
  if (shape[packed_axis] % 4 == 0) tensor.packed_axis = packed_axis;
  int64_t span = tensor.packed_axis < 0 ? 1 : 4;
  for (const int axis : {1, 3, 2, 0}) {
    tensor.strides[axis] = span;
    span *= axis == tensor.packed_axis ? shape[axis] / 4 : shape[axis];
  }
  return tensor;
}

}  // namespace

std::optional<Workload> Workload::make(const SuiteCase& suite_case, DType type, Variant variant) {
  Workload workload;
  workload.suite_case = suite_case;
  workload.type = type;
  workload.variant = variant;
  const Dims& shape = suite_case.shape;
  const int rank = shape.rank();
  const auto has = [&](Trait trait) { return workload.has(trait); };
  const bool is_image = rank == 4 && shape[1] % 4 == 0 && !has(Trait::transform);
  const std::array<bool, static_cast<size_t>(Variant::image)> applies = {
      true,
      true,
      rank > 1 && shape[has(Trait::channels) ? 1 : 0] % 4 == 0,
      rank > 1 && has(Trait::channels),
      !has(Trait::softmax),
      has(Trait::rows),
      rank > 1 && has(Trait::rows),
      has(Trait::rows),
      rank == 3 && has(Trait::rows),
      rank > 1 && has(Trait::grouped),
      rank > 1 && has(Trait::axis)};
  if (!(variant >= Variant::image ? is_image : applies[static_cast<size_t>(variant)])) return std::nullopt;

  if (variant == Variant::gated) {
    Dims by_sample = shape;
    by_sample[rank - 2] = 1;
    for (const auto operand : {&Operands::gate, &Operands::mod_scale, &Operands::mod_shift})
      workload.add_constant(operand, type, by_sample, 0, 0.25F);
  } else if (variant == Variant::rope) {
    for (const auto operand : {&Operands::rope_cos, &Operands::rope_sin})
      workload.add_constant(operand, DType::f32, {shape[0], 1, shape[2] / 2}, 0, 0.5F);
  } else if (variant == Variant::given) {
    workload.add_constant(&Operands::mean_in, DType::f32, {shape[0], suite_case.groups}, 0, 1.0F / 256);
    workload.add_constant(&Operands::rstd_in, DType::f32, {shape[0], suite_case.groups}, 1, 1.0F / 4096);
  }
  return workload;
}

void Workload::add_constant(std::optional<Tensor> Operands::*operand, DType its_type, const Dims& shape,
                            float centre, float reach) {
  Tensor tensor = dense_tensor(its_type, shape);
  tensor.offset = std::ssize(constant_bytes_) / element_bytes(its_type);
  std::vector<float> values(static_cast<size_t>(round_up(element_count(shape), 128)));
  int64_t address = tensor.offset;
  for (float& value : values)
    value = centre + reach * static_cast<float>(random_element(DType::f32, address++));
  std::ranges::copy(encode(its_type, values.data(), values.size()), std::back_inserter(constant_bytes_));
  constants_.push_back({operand, tensor});
}

Status Workload::upload(Device& device) {
  if (constants_.empty() || constant_buffer_) return {};
  VKNORM_LET(buffer, device.create_buffer(constant_bytes_.size()));
  constant_buffer_ = std::move(buffer);
  return constant_buffer_->write(constant_bytes_.data(), constant_bytes_.size());
}

/// In elements, of a side's second tensor.
int64_t Workload::second_offset() const {
  return round_up(element_count(suite_case.shape), 128);
}

uint64_t Workload::bytes() const {
  const int64_t elements = element_count(suite_case.shape) + (has_residual() ? second_offset() : 0);
  const int64_t scale_bytes = variant == Variant::int8 ? 4 * elements / last_size(suite_case.shape) + 512 : 0;
  return static_cast<uint64_t>(elements * element_bytes(type) + scale_bytes);
}

uint64_t Workload::copied_bytes() const {
  if (variant != Variant::int8) return bytes() + constant_bytes_.size() / 2;
  const int64_t elements = element_count(suite_case.shape);
  return static_cast<uint64_t>(elements * (3 * element_bytes(type) + 1) +
                               4 * elements / last_size(suite_case.shape)) /
         2;
}

Operation Workload::operation() const {
  // A transform of 3, 5 or 7 times a power of two takes the order 12, 20 or 28.
  const int64_t size = last_size(suite_case.shape);
  const int64_t even_part = size & -size;
  const auto odd_part = static_cast<int>(std::min<int64_t>(size / even_part, 8));
  const bool over_channels = variant >= Variant::over_channels && !has(Trait::channels);
  const bool activates = variant == Variant::fused || (variant == Variant::image && suite_case.op != Op::grn);
  return {.op = suite_case.op,
          .activation = activates && has(Trait::channels) ? Activation::silu : Activation::none,
          .axis = over_channels && has(Trait::softmax) ? 1 : -1,
          .over_channels = over_channels && !has(Trait::softmax),
          .rotate = variant == Variant::rotated
                        ? even_part
                        : (variant == Variant::int8 ? std::min<int64_t>(even_part, 128) : 0),
          .channels_last = variant == Variant::channels_last,
          .groups = suite_case.groups,
          .order = suite_case.op == Op::fwht && odd_part < 8 && odd_part > 1 ? 4 * odd_part : 1};
}

/// Weights stay near 1 in size and biases small, so that a chain's data stays random to its end. GRN adds
/// its input, so there the weights are small too.
std::vector<float> Workload::weights(bool bias) const {
  const bool transform = has(Trait::transform);
  const bool has_them = bias ? has(Trait::centred) || has(Trait::channels)
                             : has(Trait::norm) || (transform && variant == Variant::fused);
  if (!has_them) return {};
  std::vector<float> values(
      static_cast<size_t>(by_channel() ? suite_case.shape[1] : last_size(suite_case.shape)));
  for (size_t index = 0; index < values.size(); ++index) {
    const double noise = random_element(DType::f32, static_cast<int64_t>(2 * index) + (bias ? 1 : 0));
    const bool is_small = bias || suite_case.op == Op::grn;
    values[index] =
        static_cast<float>((is_small ? 0 : std::copysign(1, noise)) + (transform ? 0 : noise / 256));
  }
  return values;
}

Result<Layer> Workload::make_layer(const std::shared_ptr<Device>& device) const {
  Layer layer = vknorm::make_layer(operation());
  VKNORM_TRY(layer.load_weights(weights(false), weights(true)));
  VKNORM_TRY(layer.create_pipeline(device));
  return layer;
}

Tensor Workload::tensor(Role role, const BufferRange& memory) const {
  const Dims& shape = suite_case.shape;
  const auto is = [&](auto... variants) { return ((variant == variants) || ...); };
  if (role == Role::output && is(Variant::to_tokens, Variant::hwc_to_tokens))
    return permuted_image(type, shape, 3, memory);
  if (role == Role::input ? is(Variant::hwc, Variant::from_hwc, Variant::hwc_to_tokens)
                          : is(Variant::hwc, Variant::to_hwc))
    return permuted_image(type, shape, 2, memory);
  if (variant == Variant::pack4 || variant >= Variant::image)
    return packed_tensor(type, shape, by_channel() ? 1 : 0, memory);
  if (variant != Variant::channels_last) return dense_tensor(type, shape, memory);
  Dims moved = {shape[0]};
  for (int axis = 2; axis < shape.rank(); ++axis) moved.push_back(shape[axis]);
  moved.push_back(shape[1]);
  return dense_tensor(type, moved, memory);
}

Operands Workload::operands(const Arena& arena, int side) const {
  Operands operands;
  operands.input = tensor(Role::input, arena.side(is_in_place() ? 0 : side).range());
  Tensor& output = operands.output = tensor(Role::output, arena.side(is_in_place() ? 0 : 1 - side).range());
  if (variant == Variant::rope) output = *transposed_tensor(type, output.shape, {1, 0, 2}, output.memory);
  if (has_residual()) {
    operands.residual = operands.input;
    operands.sum = output;
    operands.residual->offset = operands.sum->offset = second_offset();
  }
  if (variant == Variant::int8) {
    // The chain goes on with the sum. Both steps take the residual from side 0, and leave the int8 in side 1.
    operands.sum->offset = 0;
    operands.residual->memory = arena.side(0).range();
    output = dense_tensor(DType::i8, output.shape, arena.side(1).range());
    output.offset = second_offset() * element_bytes(type);
    Dims rows = output.shape;
    rows[rows.rank() - 1] = 1;
    operands.scale_out = dense_tensor(DType::f32, rows, output.memory);
    operands.scale_out->offset = (output.offset + second_offset()) / 4;
  }
  for (const Constant& constant : constants_) {
    (operands.*constant.operand = constant.tensor)->memory = constant_buffer_->range();
  }
  return operands;
}

void Workload::compute_reference(const Arena& arena) {
  if (!samples_.empty()) return;
  const Source source = [&](const Tensor& tensor, int64_t address) -> double {
    if (tensor.memory.handle == arena.side(0).range().handle) return random_element(tensor.type, address);
    return decode(tensor.type, &constant_bytes_[static_cast<size_t>(address * element_bytes(tensor.type))],
                  1)[0];
  };
  samples_ = take_samples(operation(), operands(arena, 0), weights(false), weights(true), source);
}

Result<double> Workload::max_error(const Arena& arena) const {
  if (samples_.empty()) return invalid("the reference was not computed");
  return largest_error(samples_, variant == Variant::int8 ? DType::i8 : type,
                       arena.side(is_in_place() ? 0 : 1));
}

}  // namespace vknorm::bench
