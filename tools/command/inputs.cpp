#include "command/inputs.h"

#include <utility>

#include "base/errors.h"

namespace vknorm::command {

Status Inputs::open(const Request& request) {
  Tensor& input = operands_.input;
  input = {request.dtype.value_or(DType::f32), request.shape};
  if (request.has_file("input")) VKNORM_TRY(open_file(request, "input", request.dtype, input));
  operands_.output.type = request.out_dtype.value_or(input.type);
  operands_.statistics_only = request.statistics_only();
  for (const OperandKind& kind : kOperands) {
    if (!request.has_file(kind.name)) continue;
    Tensor& tensor = (operands_.*kind.device).emplace();
    if (kind.role == Role::sum) tensor.type = request.sum_dtype.value_or(input.type);
    if (is_written(kind.role)) continue;
    VKNORM_TRY(
        open_file(request, kind.name, kind.device == &Operands::residual ? input.type : DType::f32, tensor));
  }
  return {};
}

Result<DeviceCall> Inputs::upload(Device& device, const Operands& laid_out) {
  Result<DeviceCall> call = DeviceCall::create(device, laid_out);
  if (!call.ok()) {
    // The device is not to blame for a pipe whose header promises more than follows.
    for (auto& [name, reader] : readers_) VKNORM_TRY(reader.check_length());
    return call;
  }
  for (const auto& [name, role, tensor] : tensors_of(call->operands())) {
    if (is_written(role)) continue;
    Buffer& buffer = call->buffer(tensor.memory);
    VKNORM_TRY(readers_.at(name).read(tensor.type, [&](uint64_t offset, std::span<const std::byte> piece) {
      return buffer.write(piece.data(), piece.size(), offset);
    }));
  }
  return call;
}

Status Inputs::open_file(const Request& request, const char* name, std::optional<DType> type,
                         Tensor& tensor) {
  auto reader = npy::Reader::open(request.files.at(name));
  VKNORM_TRY(reader.status());
  tensor = {type.value_or(reader->type()), reader->shape()};
  readers_.emplace(name, *std::move(reader));
  return {};
}

}  // namespace vknorm::command
