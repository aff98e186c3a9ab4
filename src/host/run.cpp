#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "host/describe.h"

namespace vknorm {
namespace {

struct InputSlot {
  const char* name;
  std::optional<HostTensor> HostCall::*host;
  std::optional<Tensor> Operands::*device;
};

constexpr InputSlot kInputs[] = {
    {"weight", &HostCall::weight, &Operands::weight},
    {"bias", &HostCall::bias, &Operands::bias},
    {"signs", &HostCall::signs, &Operands::signs},
    {"residual", &HostCall::residual, &Operands::residual},
    {"mod_scale", &HostCall::mod_scale, &Operands::mod_scale},
    {"mod_shift", &HostCall::mod_shift, &Operands::mod_shift},
};

struct OutputSlot {
  std::optional<HostTensor> HostResults::*host;
  std::optional<Tensor> Operands::*device;
  bool is_statistic;
};

constexpr OutputSlot kOutputs[] = {
    {&HostResults::sum, &Operands::sum, false},
    {&HostResults::mean, &Operands::mean, true},
    {&HostResults::rstd, &Operands::rstd, true},
};

/// Clamped so as not to overflow on a shape that the layer is about to refuse.
uint64_t byte_size(DType type, const Dims& shape) {
  return static_cast<uint64_t>(std::clamp<int64_t>(element_count(shape), 0, kMaxElements) *
                               element_bytes(type));
}

/// The statistics of empty rows and groups, which no dispatch writes.
HostTensor not_a_number(const Dims& shape) {
  constexpr std::byte kAllOnes{0xff};
  return {DType::f32, shape, std::vector(static_cast<size_t>(byte_size(DType::f32, shape)), kAllOnes)};
}

/// The buffers of one call. After a failure, every further step does nothing.
class Session {
 public:
  explicit Session(Device& device) : device_(device) {}

  const Status& status() const { return status_; }

  void allocate(BufferRange& range, uint64_t bytes) {
    if (!status_.ok()) return;
    auto buffer = device_.create_buffer(bytes);
    status_ = buffer.status();
    if (!status_.ok()) return;
    range = (*buffer)->range();
    buffers_.push_back(*std::move(buffer));
  }

  void allocate(Tensor& tensor) { allocate(tensor.memory, byte_size(tensor.type, tensor.shape)); }

  void upload(const char* name, const HostTensor& host, Tensor& tensor) {
    if (status_.ok() && host.elements.size() != byte_size(host.type, host.shape)) {
      status_ = {StatusCode::invalid_input,
                 std::string("the ") + name + " has shape " + to_string(host.shape) + " but " +
                     std::to_string(host.elements.size() / element_bytes(host.type)) + " elements"};
    }
    allocate(tensor);
    if (status_.ok()) status_ = buffers_.back()->write(host.elements.data(), host.elements.size());
  }

  HostTensor download(const Tensor& tensor) {
    HostTensor host{tensor.type, tensor.shape, std::vector<std::byte>(byte_size(tensor.type, tensor.shape))};
    for (const auto& buffer : buffers_) {
      if (status_.ok() && buffer->range().handle == tensor.memory.handle) {
        status_ = buffer->read(host.elements.data(), host.elements.size());
      }
    }
    return host;
  }

  std::optional<double> execute(const Layer& layer, const Operands& operands, bool warm_up) {
    if (!status_.ok()) return std::nullopt;
    const auto commands = device_.create_command_list();
    status_ = commands.ok() ? layer.forward(**commands, operands) : commands.status();
    if (status_.ok() && warm_up) status_ = (*commands)->submit();
    if (status_.ok()) status_ = (*commands)->submit();
    if (!status_.ok()) return std::nullopt;
    const auto time = (*commands)->elapsed_microseconds();
    if (time.ok()) return *time;
    if (time.status().code() != StatusCode::unsupported) status_ = time.status();
    return std::nullopt;
  }

 private:
  Device& device_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  Status status_;
};

}  // namespace

Result<Operands> describe(const Layer& layer, const HostCall& call) {
  uint64_t handle = 0;
  const auto place = [&](DType type, const Dims& shape) {
    // Sized as Device::create_buffer would.
    return dense_tensor(type, shape,
                        {++handle, 0, std::max<uint64_t>((byte_size(type, shape) + 15) / 16 * 16, 16)});
  };
  const Dims& shape = call.input.shape;
  Operands operands{.input = place(call.input.type, shape),
                    .output = place(call.output_type.value_or(call.input.type), shape)};
  for (const InputSlot& slot : kInputs) {
    if (const auto& host = call.*slot.host) operands.*slot.device = place(host->type, host->shape);
  }
  if (call.sum_type) operands.sum = place(*call.sum_type, shape);
  if (call.mean || call.rstd) {
    const auto statistics = layer.statistics_shape(shape);
    if (!statistics.ok()) return statistics.status();
    if (call.mean) operands.mean = place(DType::f32, *statistics);
    if (call.rstd) operands.rstd = place(DType::f32, *statistics);
  }
  return operands;
}

Result<HostResults> run(Device& device, const Layer& layer, const HostCall& call) {
  auto described = describe(layer, call);
  if (!described.ok()) return described.status();
  Operands& operands = *described;
  const auto scratch_bytes = layer.scratch_bytes(device.profile(), operands);
  if (!scratch_bytes.ok()) return scratch_bytes.status();

  Session session(device);
  session.upload("input", call.input, operands.input);
  for (const InputSlot& slot : kInputs) {
    if (const auto& host = call.*slot.host) session.upload(slot.name, *host, *(operands.*slot.device));
  }
  session.allocate(operands.output);
  for (const OutputSlot& slot : kOutputs) {
    auto& tensor = operands.*slot.device;
    if (tensor && slot.is_statistic) session.upload("statistics", not_a_number(tensor->shape), *tensor);
    if (tensor && !slot.is_statistic) session.allocate(*tensor);
  }
  if (*scratch_bytes != 0) session.allocate(operands.scratch, *scratch_bytes);

  HostResults results{.microseconds = session.execute(layer, operands, call.warm_up)};
  if (!session.status().ok()) return session.status();
  results.output = session.download(operands.output);
  for (const OutputSlot& slot : kOutputs) {
    if (const auto& tensor = operands.*slot.device) results.*slot.host = session.download(*tensor);
  }
  if (!session.status().ok()) return session.status();
  return results;
}

Result<std::vector<float>> run(Device& device, const Layer& layer, const Dims& shape,
                               const std::vector<float>& input) {
  const auto results = run(
      device, layer, HostCall{.input = {DType::f32, shape, encode(DType::f32, input.data(), input.size())}});
  if (!results.ok()) return results.status();
  return decode(results->output);
}

}  // namespace vknorm
