#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <mutex>
#include <utility>

#include "base/errors.h"
#include "layer/call.h"
#include "layer/fitted_kernels.h"
#include "layer/operators.h"
#include "layer/repeated_call.h"
#include "plan/common/dispatches.h"

namespace vknorm {

struct detail::LayerState {
  Operation operation;

  /// The weight and then the bias, each padded to whole vectors. Kept, so that a layer can move to another
  /// device.
  std::vector<float> host_weights = {};
  LoadedWeights loaded = {};
  std::shared_ptr<Backend> backend = nullptr;
  std::shared_ptr<const BufferRange> device_weights = nullptr;
  /// Those of create_pipeline, which a later load_weights does not free under the commands that read them.
  std::shared_ptr<const BufferRange> first_device_weights = nullptr;

  /// What the calls so far have left.
  struct History {
    FittedKernels fitted;
    std::mutex mutex;
    RepeatedCall latest;  ///< Under `mutex`.
  };
  std::unique_ptr<History> history = nullptr;  ///< On `backend`.

  const Operator& op() const { return operator_of(operation.op); }
};

namespace {

using detail::LayerState;
using Pipelines = std::array<PipelineHandle, Plan::kMaxPasses>;

Status named(const LayerState& state, Status status) {
  return status.ok() ? std::move(status) : failure(status.code(), state.op().name, ": ", status.message());
}

/// Packs the values into the first half of their storage if bf16 holds them exactly, as it does signs. Beside
/// 16-bit data, f32 signs would be most of what a transform reads.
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

Status make_plan(const LayerState& state, const DeviceProfile& profile, const Operands& operands,
                 Problem& problem, Plan& plan) {
  return plan_call(state.operation, state.loaded, profile, operands, problem, plan);
}

Status plan_again(const LayerState& state, const DeviceProfile& profile, const Operands& operands,
                  bool general, bool spares_scratch, Problem& problem, Plan& plan) {
  std::construct_at(&problem)->general = general;
  problem.spares_scratch = spares_scratch;
  std::construct_at(&plan);
  return make_plan(state, profile, operands, problem, plan);
}

/// Replaces the plan with a general one, unless the layer admits its fitted kernels.
Status choose_plan(const LayerState& state, const DeviceProfile& profile, const Operands& operands,
                   bool may_defer, Problem& problem, Plan& plan) {
  if (state.history->fitted.admit(plan, profile, may_defer)) return {};
  const auto replan = [&](bool general) {
    return plan_again(state, profile, operands, general, problem.spares_scratch, problem, plan);
  };
  // A general kernel binds both output and scratch, which on a small device may fail or need other tiles.
  const uint64_t scratch_bytes = plan.scratch_bytes;
  return replan(true).ok() && plan.scratch_bytes == scratch_bytes ? Status() : replan(false);
}

Status check_memory(const Problem& problem, const Plan& plan) {
  if (plan.begin() == plan.end()) return {};
  for (const View& view : problem.used_views()) {
    if (view.storage.kind != nullptr && view.storage.handle == 0)
      return invalid(view.storage.kind->name, " has no buffer");
  }
  const uint64_t given = problem.scratch.handle == 0 ? 0 : problem.scratch.size;
  if (given < plan.scratch_bytes) {
    return invalid("this call needs ", plan.scratch_bytes, " bytes of scratch, but was given ", given);
  }
  return {};
}

Status compile(Backend& backend, const Plan& plan, Pipelines& pipelines) {
  auto* next = pipelines.data();
  for (const Pass& pass : plan) {
    const Result<PipelineHandle> pipeline = backend.pipeline(pass.kernel);
    if (!pipeline.ok()) return pipeline.status();
    *next++ = *pipeline;
  }
  return {};
}

bool needs_subgroups(const Plan& plan) {
  return std::ranges::any_of(plan, [](const Pass& pass) { return uses_subgroups(*pass.kernel.module); });
}

/// If a subgroup pipeline fails to build, plans again for the shared-memory path, which takes the same
/// scratch and the same limits.
Status compile_or_fall_back(const LayerState& state, const Operands& operands, Problem& problem, Plan& plan,
                            Pipelines& pipelines) {
  Backend& backend = *state.backend;
  Status refusal = compile(backend, plan, pipelines);
  if (refusal.ok() || !needs_subgroups(plan)) return refusal;
  DeviceProfile profile = backend.profile();
  profile.subgroups = false;
  VKNORM_TRY(plan_again(state, profile, operands, false, problem.spares_scratch, problem, plan));
  VKNORM_TRY(choose_plan(state, profile, operands, false, problem, plan));
  VKNORM_TRY(compile(backend, plan, pipelines));
  backend.distrust_subgroups("a subgroup pipeline failed to build: " + refusal.message());
  return {};
}

Status record(const LayerState& state, Recorder& recorder, const Operands& operands) {
  Backend& backend = recorder.backend();
  if (!state.backend) return invalid("call create_pipeline before forward");
  if (state.backend.get() != &backend) {
    return invalid("the recorder belongs to another device than the one given to create_pipeline");
  }
  const DeviceProfile& profile = backend.profile();
  RepeatedCall& latest = state.history->latest;
  // A thread that finds another in the layer plans for itself.
  const std::unique_lock lock(state.history->mutex, std::try_to_lock);
  if (lock && latest.note(profile, operands, state.device_weights ? state.device_weights->handle : 0))
    return latest.replay(recorder);
  Problem problem;
  Plan plan;
  VKNORM_TRY(make_plan(state, profile, operands, problem, plan));
  if (Status lack = check_memory(problem, plan); !lack.ok()) {
    // A host may have sized its scratch for a larger batch, which can need less.
    if (!plan_again(state, profile, operands, false, true, problem, plan).ok() ||
        !check_memory(problem, plan).ok())
      return lack;
  }
  VKNORM_TRY(choose_plan(state, profile, operands, profile.records_each_run, problem, plan));
  // All that can fail comes before the first dispatch.
  Pipelines pipelines{};
  const uint64_t checked_bytes = plan.scratch_bytes;
  VKNORM_TRY(compile_or_fall_back(state, operands, problem, plan, pipelines));
  if (plan.scratch_bytes > checked_bytes) VKNORM_TRY(check_memory(problem, plan));
  Dispatch dispatch;
  const auto* pipeline = pipelines.data();
  for (const Pass& pass : plan) {
    for (int64_t item = 0; item < pass.items.count;) {
      item = next_dispatch(profile, pass, item, dispatch);
      dispatch.last = item == pass.items.count && &pass + 1 == plan.end();
      if (lock) latest.keep(*pipeline, dispatch);
      VKNORM_TRY(recorder.record(*pipeline, dispatch));
    }
    ++pipeline;
  }
  return {};
}

/// Moves the loaded weights to `backend`, which the layer then belongs to.
Status upload_weights(LayerState& state, std::shared_ptr<Backend> backend) {
  if (!state.host_weights.empty()) {
    auto uploaded = backend->upload(state.host_weights.data(), state.host_weights.size() * sizeof(float));
    if (!uploaded.ok()) return named(state, uploaded.status());
    state.device_weights = *std::move(uploaded);
    for (std::optional<Tensor>& tensor : state.loaded) {
      if (tensor) tensor->memory = *state.device_weights;
    }
  }
  state.backend = std::move(backend);
  return {};
}

std::unique_ptr<LayerState> state_of(const Operation& operation) {
  return std::make_unique<LayerState>(LayerState{operation});
}

}  // namespace

Layer make_layer(const Operation& operation) {
  struct AnyLayer : Layer {
    explicit AnyLayer(const Operation& operation) : Layer(state_of(operation)) {}
  };
  return AnyLayer(operation);
}

LayerNorm::LayerNorm(const RowNormParams& params, const NormOptions& options)
    : Layer(state_of(operation_of(Op::layernorm, params, options))) {}
RMSNorm::RMSNorm(const RowNormParams& params, const NormOptions& options)
    : Layer(state_of(operation_of(Op::rmsnorm, params, options))) {}
GroupNorm::GroupNorm(const GroupNormParams& params, const NormOptions& options)
    : Layer(state_of(operation_of(Op::groupnorm, params, options))) {}
InstanceNorm::InstanceNorm(const InstanceNormParams& params, const NormOptions& options)
    : Layer(state_of(operation_of(Op::instancenorm, params, options))) {}
L2Norm::L2Norm(const L2NormParams& params, const NormOptions& options)
    : Layer(state_of(operation_of(Op::l2norm, params, options))) {}
GRN::GRN(const GrnParams& params, const NormOptions& options)
    : Layer(state_of(operation_of(Op::grn, params, options))) {}
Softmax::Softmax(const SoftmaxParams& params) : Layer(state_of(operation_of(Op::softmax, params))) {}
LogSoftmax::LogSoftmax(const SoftmaxParams& params) : Layer(state_of(operation_of(Op::logsoftmax, params))) {}
FWHT::FWHT(const FwhtParams& params) : Layer(state_of(operation_of(Op::fwht, params))) {}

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
    return named(state, invalid("weights do not apply"));
  if (takes_signs && !bias.empty()) return named(state, invalid("a bias does not apply"));
  if (!weight.empty() && !bias.empty() && weight.size() != bias.size()) {
    return named(state, invalid("weight has length ", weight.size(), ", but bias has length ", bias.size()));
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
  if (state.history) state.history->latest = {};
  return state.backend ? upload_weights(state, std::exchange(state.backend, nullptr)) : Status();
}

Status Layer::create_pipeline(std::shared_ptr<Backend> backend) {
  LayerState& state = *state_;
  if (!backend) return named(state, invalid("create_pipeline needs a device"));
  VKNORM_TRY(named(state, check_parameters(state.operation)));
  VKNORM_TRY(upload_weights(state, std::move(backend)));
  state.first_device_weights = state.device_weights;
  state.history = std::make_unique<LayerState::History>();
  return {};
}

Result<uint64_t> Layer::scratch_bytes(const DeviceProfile& profile, const Operands& operands) const {
  Problem problem;
  Plan plan;
  VKNORM_TRY(named(*state_, make_plan(*state_, profile, operands, problem, plan)));
  return plan.scratch_bytes;
}

Result<Dims> Layer::statistics_shape(const Dims& input_shape) const {
  Result<Dims> shape = vknorm::statistics_shape(state_->operation, input_shape);
  return shape.ok() ? std::move(shape) : named(*state_, shape.status());
}

Result<Dims> Layer::scales_shape(const Dims& input_shape) const {
  Result<Dims> shape = vknorm::scales_shape(state_->operation, input_shape);
  return shape.ok() ? std::move(shape) : named(*state_, shape.status());
}

Status Layer::prepare(const Operands& operands) const {
  if (!state_->backend) return named(*state_, invalid("call create_pipeline before prepare"));
  Problem problem;
  Plan plan;
  const DeviceProfile& profile = state_->backend->profile();
  VKNORM_TRY(named(*state_, make_plan(*state_, profile, operands, problem, plan)));
  VKNORM_TRY(named(*state_, choose_plan(*state_, profile, operands, false, problem, plan)));
  Pipelines pipelines{};
  return named(*state_, compile_or_fall_back(*state_, operands, problem, plan, pipelines));
}

Status Layer::forward(Recorder& recorder, const Operands& operands) const {
  return named(*state_, record(*state_, recorder, operands));
}

Status Layer::forward(Recorder& recorder, const Tensor& input, const Tensor& output) const {
  Operands operands;
  operands.input = input;
  operands.output = output;
  return forward(recorder, operands);
}

}  // namespace vknorm
