#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "base/errors.h"
#include "command/commands.h"
#include "command/inputs.h"
#include "command/report.h"
#include "command/verify.h"
#include "output/output_files.h"

namespace vknorm::command {
namespace {

/// Beyond this many elements a driver's first-use work is small beside a second run, and memory matters.
constexpr int64_t kMaxWarmUpElements = int64_t{1} << 24;

/// Copies a tensor from the device to a file piece by piece.
Status save(const DeviceCall& call, const Tensor& tensor, const Dims& axes, std::FILE* file) {
  constexpr size_t kPieceBytes = size_t{1} << 20;
  if (!npy::write_header(file, tensor.type, transposed_shape(tensor.shape, axes))) return {};
  const auto bytes = static_cast<size_t>(element_count(tensor.shape) * element_bytes(tensor.type));
  std::vector<std::byte> piece;
  for (size_t done = 0; done < bytes; done += piece.size()) {
    piece.resize(std::min(bytes - done, kPieceBytes));
    VKNORM_TRY(call.buffer(tensor.memory).read(piece.data(), piece.size(), done));
    if (!npy::write_elements(file, tensor.type, piece)) break;
  }
  return {};
}

Status compute(const Request& request, Inputs& inputs, const std::vector<std::string>& output_paths) {
  const auto opened = open_device(request.device);
  VKNORM_TRY(opened.status());
  Device& device = **opened;
  const auto plan = [&] { return dry_run(device.profile(), request, inputs.operands()); };
  auto planned = plan();
  VKNORM_TRY(planned.status());
  Operands laid_out = planned->operands;
  const bool warm_up = element_count(laid_out.input.shape) <= kMaxWarmUpElements;
  if (!warm_up && laid_out.output.type == laid_out.input.type &&
      laid_out.output.strides == laid_out.input.strides)
    laid_out.output = laid_out.input;

  const Result<DeviceCall> call = inputs.upload(device, laid_out);
  VKNORM_TRY(call.status());
  const auto expected = request.verify ? expected_results(request.operation, *call) : conformance::Outputs();
  VKNORM_TRY(expected.status());
  Layer layer = make_layer(request.operation);
  VKNORM_TRY(layer.create_pipeline(*opened));
  const auto microseconds = call->execute(device, layer, warm_up);
  VKNORM_TRY(microseconds.status());
  // A pipeline that failed to build has changed the profile, and so the plan.
  planned = plan();
  VKNORM_TRY(planned.status());

  std::FILE* report = std::ranges::any_of(output_paths, is_standard_output) ? stderr : stdout;
  const Op op = request.operation.op;
  print_problem(report, device.profile(), op, laid_out);
  std::fprintf(report, "path:     %s: %s\n", count_dispatches(*planned).c_str(),
               planned->dispatches.empty() ? "the tensor is empty" : to_string(planned->dispatches).c_str());
  if (*microseconds) std::fprintf(report, "time:     %.1f us on the device\n", **microseconds);
  if (request.verify) VKNORM_TRY(verify(report, op, *call, *expected));
  if (!request.compare.empty()) VKNORM_TRY(compare(report, op, *call, request.out_axes, request.compare));

  std::vector<OutputFile> files;
  for (const auto& named : tensors_of(call->operands())) {
    if (!is_written(named.role)) continue;
    const Dims axes = named.role == Role::output ? request.out_axes : Dims();
    const auto write = [&call, &tensor = named.tensor, axes](std::FILE* file) {
      return save(*call, tensor, axes, file);
    };
    files.push_back({request.files.at(named.name), write});
  }
  return write_outputs(files);
}

}  // namespace

Status run(const Request& request) {
  Inputs inputs;
  VKNORM_TRY(inputs.open(request));
  std::vector<std::string> output_paths;
  for (const auto& [name, role, tensor] : tensors_of(inputs.operands())) {
    if (is_written(role)) output_paths.push_back(request.files.at(name));
  }
  VKNORM_TRY(check_output_paths(output_paths));
  return compute(request, inputs, output_paths);
}

}  // namespace vknorm::command
