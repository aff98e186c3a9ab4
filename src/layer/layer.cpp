#include <bit>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include "base/errors.h"
#include "layer/operators.h"
#include "layer/runner.h"

namespace vknorm {

struct detail::LayerState {
  Operation operation;

  /// The weight and then the bias, each padded to whole vectors. Kept, so that a layer can move to another
  /// device.
  std::vector<float> host_weights = {};
  LoadedWeights loaded = {};
  std::shared_ptr<Backend> backend = nullptr;
  std::shared_ptr<const BufferRange> device_weights = nullptr;
  /// The weights that create_pipeline uploaded. They stay allocated after a later load_weights, since
  /// recorded commands may still read them.
  std::shared_ptr<const BufferRange> first_device_weights = nullptr;

  std::unique_ptr<Runner> runner = nullptr;  ///< Made by create_pipeline, for `backend`.

  const Operator& op() const { return operator_of(operation.op); }
};

namespace {

using detail::LayerState;

Status add_layer_name(const LayerState& state, Status status) {
  return status.ok() ? std::move(status) : failure(status.code(), state.op().name, ": ", status.message());
}

/// If bf16 holds all the values exactly, as it does signs of +1 and -1, packs them as bf16 into the first
/// half of the vector. With 16-bit data, f32 signs would be most of what an FWHT reads.
bool narrow_to_bf16(std::vector<float>& values) {
  std::vector<uint16_t> halves;
  for (const float value : values) {
    const auto bits = std::bit_cast<uint32_t>(value);
    if ((bits & 0xffff) != 0) return false;
    halves.push_back(static_cast<uint16_t>(bits >> 16));
  }
  std::memcpy(values.data(), halves.data(), halves.size() * sizeof(uint16_t));
  return true;
}

/// Moves the loaded weights to `backend`, which the layer then belongs to.
Status upload_weights(LayerState& state, std::shared_ptr<Backend> backend) {
  if (!state.host_weights.empty()) {
    auto uploaded = backend->upload(state.host_weights.data(), state.host_weights.size() * sizeof(float));
    if (!uploaded.ok()) return add_layer_name(state, uploaded.status());
    state.device_weights = *std::move(uploaded);
    for (std::optional<Tensor>& tensor : state.loaded) {
      if (tensor) tensor->memory = *state.device_weights;
    }
  }
  state.backend = std::move(backend);
  return {};
}

/// `Params` is NormParams, or any of the public structs that extend it.
template <typename Params>
Operation describe_norm(Op op, const Params& params, const NormOptions& options) {
  Operation operation = {op, params.eps, params.weight_offset, params.activation, params.batch_invariant};
  if constexpr (std::is_base_of_v<RowNormParams, Params>) {
    operation.axis = params.axis;
    operation.over_channels = params.over_channels;
    operation.rotate = params.rotate;
  }
  if constexpr (std::is_base_of_v<InstanceNormParams, Params>) operation.channels_last = params.channels_last;
  if constexpr (std::is_base_of_v<GroupNormParams, Params>) {
    operation.groups = params.groups;
    operation.uneven_groups = params.uneven_groups;
  }
  operation.eps_mode = options.eps_mode;
  operation.correction = options.correction;
  operation.keep_mean = options.keep_mean;
  operation.mod_offset = options.mod_offset;
  operation.slope = options.slope;
  operation.rope_interleaved = options.rope_interleaved;
  operation.quant_block = options.quant_block;
  return operation;
}

Operation describe_softmax(Op op, const SoftmaxParams& params) {
  return {.op = op, .batch_invariant = params.batch_invariant, .axis = params.axis, .scale = params.scale};
}

}  // namespace

Layer make_layer(const Operation& operation) {
  // Layer's constructor is protected.
  struct AnyLayer : Layer {
    explicit AnyLayer(const Operation& operation)
        : Layer(std::make_unique<LayerState>(LayerState{operation})) {}
  };
  return AnyLayer(operation);
}

LayerNorm::LayerNorm(const RowNormParams& params, const NormOptions& options)
    : Layer(make_layer(describe_norm(Op::layernorm, params, options))) {}
RMSNorm::RMSNorm(const RowNormParams& params, const NormOptions& options)
    : Layer(make_layer(describe_norm(Op::rmsnorm, params, options))) {}
GroupNorm::GroupNorm(const GroupNormParams& params, const NormOptions& options)
    : Layer(make_layer(describe_norm(Op::groupnorm, params, options))) {}
InstanceNorm::InstanceNorm(const InstanceNormParams& params, const NormOptions& options)
    : Layer(make_layer(describe_norm(Op::instancenorm, params, options))) {}
L2Norm::L2Norm(const L2NormParams& params, const NormOptions& options)
    : Layer(make_layer(describe_norm(Op::l2norm, params, options))) {}
GRN::GRN(const GrnParams& params, const NormOptions& options)
    : Layer(make_layer(describe_norm(Op::grn, params, options))) {}
Softmax::Softmax(const SoftmaxParams& params) : Layer(make_layer(describe_softmax(Op::softmax, params))) {}
LogSoftmax::LogSoftmax(const SoftmaxParams& params)
    : Layer(make_layer(describe_softmax(Op::logsoftmax, params))) {}
FWHT::FWHT(const FwhtParams& params)
    : Layer(make_layer({.op = Op::fwht,
                        .scale = params.scale,
                        .order = params.order,
                        .block = params.block,
                        .inverse = params.inverse,
                        .quant_block = params.quant_block})) {}

Layer::Layer(std::unique_ptr<LayerState> state) : state_(std::move(state)) {}
Layer::Layer(Layer&& other) noexcept = default;
Layer& Layer::operator=(Layer&& other) noexcept = default;
Layer::~Layer() = default;

const char* Layer::name() const {
  return state_->op().name;
}

Status Layer::load_weights(std::vector<float> weight, std::vector<float> bias) {
  LayerState& state = *state_;
  const bool takes_signs = state.op().has(Trait::transform);
  if (state.op().has(Trait::softmax) && !(weight.empty() && bias.empty()))
    return add_layer_name(state, invalid("weights do not apply"));
  if (takes_signs && !bias.empty()) return add_layer_name(state, invalid("a bias does not apply"));
  if (!weight.empty() && !bias.empty() && weight.size() != bias.size()) {
    return add_layer_name(
        state, invalid("weight has length ", weight.size(), ", but bias has length ", bias.size()));
  }
  const auto describe = [](size_t length, size_t offset) -> std::optional<Tensor> {
    if (length == 0) return std::nullopt;
    Tensor tensor = dense_tensor(DType::f32, {static_cast<int64_t>(length)});
    tensor.offset = static_cast<int64_t>(offset);
    return tensor;
  };
  const auto pad = [](std::vector<float>& values) { values.resize((values.size() + 3) / 4 * 4); };
  state.loaded[0] = describe(weight.size(), 0);
  pad(weight);
  state.loaded[1] = describe(bias.size(), weight.size());
  weight.insert(weight.end(), bias.begin(), bias.end());
  pad(weight);
  if (takes_signs && state.loaded[0] && narrow_to_bf16(weight)) state.loaded[0]->type = DType::bf16;
  state.host_weights = std::move(weight);
  return state.backend ? upload_weights(state, std::exchange(state.backend, nullptr)) : Status();
}

Status Layer::create_pipeline(std::shared_ptr<Backend> backend) {
  LayerState& state = *state_;
  if (!backend) return add_layer_name(state, invalid("create_pipeline needs a device"));
  VKNORM_TRY(add_layer_name(state, check_parameters(state.operation)));
  VKNORM_TRY(upload_weights(state, std::move(backend)));
  state.first_device_weights = state.device_weights;
  state.runner = std::make_unique<Runner>(state.operation, state.backend);
  return {};
}

Result<uint64_t> Layer::scratch_bytes(const DeviceProfile& profile, const Operands& operands) const {
  Program program;
  VKNORM_TRY(add_layer_name(*state_, write_program(state_->operation, state_->loaded, operands, program)));
  Result<uint64_t> bytes = vknorm::scratch_bytes(state_->operation, profile, program);
  return bytes.ok() ? std::move(bytes) : add_layer_name(*state_, bytes.status());
}

Result<Dims> Layer::statistics_shape(const Dims& input_shape) const {
  Result<Dims> shape = vknorm::statistics_shape(state_->operation, input_shape);
  return shape.ok() ? std::move(shape) : add_layer_name(*state_, shape.status());
}

Result<Dims> Layer::scales_shape(const Dims& input_shape) const {
  Result<Dims> shape = vknorm::scales_shape(state_->operation, input_shape);
  return shape.ok() ? std::move(shape) : add_layer_name(*state_, shape.status());
}

Status Layer::prepare(const Operands& operands) const {
  if (!state_->backend) return add_layer_name(*state_, invalid("call create_pipeline before prepare"));
  Program program;
  VKNORM_TRY(add_layer_name(*state_, write_program(state_->operation, state_->loaded, operands, program)));
  return add_layer_name(*state_, state_->runner->prepare(program));
}

Status Layer::forward(Recorder& recorder, const Operands& operands) const {
  if (!state_->backend) return add_layer_name(*state_, invalid("call create_pipeline before forward"));
  Program program;
  VKNORM_TRY(add_layer_name(*state_, write_program(state_->operation, state_->loaded, operands, program)));
  return add_layer_name(*state_, state_->runner->record(recorder, program));
}

Status Layer::forward(Recorder& recorder, const Tensor& input, const Tensor& output) const {
  Operands operands;
  operands.input = input;
  operands.output = output;
  return forward(recorder, operands);
}

}  // namespace vknorm
