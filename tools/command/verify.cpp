#include "command/verify.h"

#include "base/errors.h"
#include "conformance/accuracy.h"
#include "conformance/placement.h"
#include "npy/npy.h"

namespace vknorm::command {
namespace {

Result<conformance::Values> values_of(const Result<HostTensor>& tensor) {
  VKNORM_TRY(tensor.status());
  const std::vector<float> values = decode(*tensor);
  return conformance::Values(values.begin(), values.end());
}

}  // namespace

Result<conformance::Outputs> expected_results(const Operation& operation, const DeviceCall& call) {
  conformance::Inputs inputs{.shape = call.operands().input.shape,
                             .quantized = call.operands().scale_out.has_value()};
  for (const auto& [name, role, tensor] : tensors_of(call.operands())) {
    if (is_written(role)) continue;
    auto values = values_of(call.download(tensor));
    VKNORM_TRY(values.status());
    inputs.set(name, tensor.shape, *std::move(values));
  }
  return conformance::reference(operation, inputs);
}

Status verify(std::FILE* stream, Op op, const DeviceCall& call, const conformance::Outputs& expected) {
  for (const auto& [name, role, tensor] : tensors_of(call.operands())) {
    if (!is_written(role)) continue;
    VKNORM_LET(stored, call.download(tensor));
    const auto comparison =
        conformance::compare_result(op, name, tensor, conformance::gather(tensor, stored.elements), expected);
    if (role == Role::output) {
      std::fprintf(stream, "error:    %.2g against float64, %.1f%% of what is allowed\n",
                   comparison.max_error, 100 * comparison.worst);
    }
    if (comparison.ok()) continue;
    return failure(StatusCode::device_failure, "--verify failed: ", comparison.wrong, " values of the ", name,
                   " are further from float64 than promised");
  }
  return {};
}

Status compare(std::FILE* stream, Op op, const DeviceCall& call, const Dims& output_axes,
               const std::string& path) {
  const Tensor& output = call.operands().output;
  auto reader = npy::Reader::open(path);
  VKNORM_TRY(reader.status());
  const Dims shape = transposed_shape(output.shape, output_axes);
  if (reader->shape() != shape) {
    return invalid(path, ": its shape is ", to_string(reader->shape()), ", but the result's is ",
                   to_string(shape));
  }
  const auto other = values_of(reader->read(DType::f32));
  VKNORM_TRY(other.status());
  const auto values = values_of(call.download(output));
  VKNORM_TRY(values.status());
  const auto comparison = conformance::compare_output(op, shape, output.type, *values, *other);
  std::fprintf(stream, "distance: %.2g from %s\n", comparison.max_error, path.c_str());
  return {};
}

}  // namespace vknorm::command
