#include "host/device_call.h"

#include <algorithm>

#include "base/errors.h"
#include "base/sizes.h"

namespace vknorm {

Status lay_out(const Layer& layer, const DeviceProfile& profile, Operands& operands,
               const Dims& output_axes) {
  uint64_t handle = 0;
  for (const auto& [name, role, tensor] : tensors_of(operands)) {
    Result<Dims> shape = is_written(role) ? operands.input.shape : tensor.shape;
    if (role == Role::statistic)
      shape =
          std::string_view(name) == "scale_out" ? layer.scales_shape(*shape) : layer.statistics_shape(*shape);
    VKNORM_TRY(shape.status());
    // Clamped so as not to overflow on a shape that the layer is about to refuse.
    const int64_t bytes =
        std::clamp<int64_t>(element_count(*shape), 1, kMaxElements) * element_bytes(tensor.type);
    tensor = dense_tensor(tensor.type, *shape, {++handle, 0, static_cast<uint64_t>(round_up(bytes, 16))});
  }
  if (output_axes.rank() > 0) {
    if (operands.statistics_only) return invalid("an axis order does not apply without an output");
    const Tensor& output = operands.output;
    VKNORM_LET(transposed, transposed_tensor(output.type, output.shape, output_axes, output.memory));
    operands.output = transposed;
  }
  const Result<uint64_t> scratch_bytes = layer.scratch_bytes(profile, operands);
  if (scratch_bytes.ok() && *scratch_bytes > 0) operands.scratch = {++handle, 0, *scratch_bytes};
  return scratch_bytes.status();
}

Result<DeviceCall> DeviceCall::create(Device& device, const Operands& operands, uint64_t guard_bytes) {
  DeviceCall call;
  call.operands_ = operands;
  std::map<uint64_t, uint64_t> device_handles;
  const auto allocate = [&](BufferRange& range) -> Status {
    uint64_t& handle = device_handles[range.handle];
    if (handle == 0) {
      VKNORM_LET(buffer, device.create_buffer(range.offset + range.size + guard_bytes));
      handle = buffer->range().handle;
      call.buffers_[handle] = std::move(buffer);
    }
    range.handle = handle;
    return {};
  };
  for (const auto& named : tensors_of(call.operands_)) VKNORM_TRY(allocate(named.tensor.memory));
  if (operands.scratch.size > 0) VKNORM_TRY(allocate(call.operands_.scratch));
  return call;
}

Result<std::optional<double>> DeviceCall::execute(Device& device, const Layer& layer, bool warm_up) const {
  // No dispatch writes the statistics of empty rows and groups, so they start as NaNs.
  for (const auto& [name, role, tensor] : tensors_of(operands_)) {
    if (role != Role::statistic) continue;
    const std::vector all_ones(static_cast<size_t>(tensor.memory.size), std::byte{0xff});
    VKNORM_TRY(buffer(tensor.memory).write(all_ones.data(), all_ones.size()));
  }
  VKNORM_LET(commands, device.create_command_list());
  VKNORM_TRY(layer.forward(*commands, operands_));
  if (warm_up) VKNORM_TRY(commands->submit());
  VKNORM_TRY(commands->submit());
  const Result<double> time = commands->elapsed_microseconds();
  if (time.status().code() != StatusCode::unsupported) VKNORM_TRY(time.status());
  return time.ok() ? std::optional(*time) : std::nullopt;
}

Result<HostTensor> DeviceCall::download(const Tensor& tensor) const {
  HostTensor host{tensor.type, tensor.shape};
  host.elements.resize(static_cast<size_t>(element_count(tensor.shape) * element_bytes(tensor.type)));
  VKNORM_TRY(buffer(tensor.memory).read(host.elements.data(), host.elements.size()));
  return host;
}

}  // namespace vknorm
