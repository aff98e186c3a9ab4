
#include "base/errors.h"
#include "host/device_call.h"

namespace vknorm {
namespace {

Operands describe(const HostCall& call) {
  Operands operands{{call.input.type, call.input.shape}, {call.output_type.value_or(call.input.type)}};
  if (call.sum_type) operands.sum = Tensor{*call.sum_type};
  operands.statistics_only = call.statistics_only;
  if (operands.output.type == DType::i8 && !call.statistics_only) operands.scale_out.emplace();
  if (call.mean) operands.mean.emplace();
  if (call.rstd) operands.rstd.emplace();
  for (const OperandKind& kind : kOperands) {
    if (kind.given == nullptr) continue;
    if (const auto& host = call.*kind.given) operands.*kind.device = Tensor{host->type, host->shape};
  }
  return operands;
}

/// Calls visit(name, host, tensor) for each tensor that the call reads, until one fails.
template <typename Visit>
Status for_each_source(const HostCall& call, const Operands& operands, const Visit& visit) {
  VKNORM_TRY(visit("input", call.input, operands.input));
  for (const OperandKind& kind : kOperands) {
    const std::optional<Tensor>& tensor = operands.*kind.device;
    if (tensor && kind.given != nullptr) VKNORM_TRY(visit(kind.name, *(call.*kind.given), *tensor));
  }
  return {};
}

Status check_length(const char* name, const HostTensor& host, const Tensor& tensor) {
  if (std::ssize(host.elements) == element_count(tensor.shape) * element_bytes(host.type)) return {};
  return invalid("the ", name, " has shape ", to_string(host.shape), " but ",
                 std::ssize(host.elements) / element_bytes(host.type), " elements");
}

}  // namespace

Result<HostResults> run(Device& device, const Layer& layer, const HostCall& call) {
  Operands planned = describe(call);
  VKNORM_TRY(lay_out(layer, device.profile(), planned, call.output_axes));
  VKNORM_TRY(for_each_source(call, planned, check_length));
  VKNORM_LET(on_device, DeviceCall::create(device, planned));
  const Operands& operands = on_device.operands();
  VKNORM_TRY(for_each_source(call, operands, [&](const char*, const HostTensor& host, const Tensor& tensor) {
    return on_device.buffer(tensor.memory).write(host.elements.data(), host.elements.size());
  }));
  VKNORM_LET(time, on_device.execute(device, layer, call.warm_up));
  HostResults results{.microseconds = time};
  if (!call.statistics_only) {
    VKNORM_LET(output, on_device.download(operands.output));
    results.output = {output.type, transposed_shape(output.shape, call.output_axes),
                      std::move(output.elements)};
  }
  for (const OperandKind& kind : kOperands) {
    const std::optional<Tensor>& tensor = operands.*kind.device;
    if (!tensor || kind.result == nullptr) continue;
    VKNORM_LET(result, on_device.download(*tensor));
    results.*kind.result = std::move(result);
  }
  return results;
}

Result<std::vector<float>> run(Device& device, const Layer& layer, const Dims& shape,
                               const std::vector<float>& input) {
  const HostCall call{.input = {DType::f32, shape, encode(DType::f32, input.data(), input.size())}};
  VKNORM_LET(results, run(device, layer, call));
  return decode(results.output);
}

}  // namespace vknorm
