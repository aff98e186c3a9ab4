#include "command/verify.h"

#include <algorithm>

#include "base/errors.h"
#include "conformance/accuracy.h"
#include "conformance/reference.h"
#include "npy/npy.h"

namespace vknorm::command {
namespace {

conformance::Values values_of(const HostTensor& tensor) {
  const std::vector<float> values = decode(tensor);
  return {values.begin(), values.end()};
}

conformance::Values values_of(const std::optional<HostTensor>& tensor) {
  return tensor ? values_of(*tensor) : conformance::Values();
}

conformance::Broadcast broadcast_of(const std::optional<HostTensor>& tensor) {
  return {tensor ? tensor->shape : Dims(), values_of(tensor)};
}

/// No fp32 sum gives a mean to an absolute bound when the values around it are large.
conformance::Values in_deviations(conformance::Values means, const conformance::Values& rstds) {
  for (size_t index = 0; index < means.size(); ++index) means[index] *= std::min(rstds[index], 1.0);
  return means;
}

Status judge(const char* role, const conformance::Comparison& comparison) {
  if (comparison.ok()) return {};
  return failure(StatusCode::device_failure, "--verify failed: ", comparison.wrong, " values of ", role,
                 " are further from float64 than promised");
}

}  // namespace

Status verify(std::FILE* stream, const conformance::Operation& operation, const HostCall& call,
              const HostResults& results) {
  const auto expected = conformance::reference(operation, {.shape = call.input.shape,
                                                           .input = values_of(call.input),
                                                           .weight = values_of(call.weight),
                                                           .bias = values_of(call.bias),
                                                           .signs = values_of(call.signs),
                                                           .residual = values_of(call.residual),
                                                           .mod_scale = broadcast_of(call.mod_scale),
                                                           .mod_shift = broadcast_of(call.mod_shift)});
  const HostTensor& output = results.output;
  const auto comparison = conformance::compare_output(operation.op, output.shape, output.type,
                                                      values_of(output), expected.output);
  std::fprintf(stream, "error:    %.2g against float64, %.1f%% of what is allowed\n", comparison.max_error,
               100 * comparison.worst);

  VKNORM_TRY(judge("the output", comparison));
  if (results.sum) {
    VKNORM_TRY(
        judge("the sum", conformance::compare_sum(results.sum->type, values_of(results.sum), expected.sum)));
  }
  if (results.mean) {
    VKNORM_TRY(judge("the mean",
                     conformance::compare_statistics(in_deviations(values_of(results.mean), expected.rstd),
                                                     in_deviations(expected.mean, expected.rstd))));
  }
  if (!results.rstd) return {};
  return judge("rstd", conformance::compare_statistics(values_of(results.rstd), expected.rstd));
}

Status compare(std::FILE* stream, conformance::Op op, const HostTensor& output, const std::string& path) {
  auto reader = npy::Reader::open(path);
  if (!reader.ok()) return reader.status();
  if (reader->shape() != output.shape) {
    return {StatusCode::invalid_input, path + ": its shape is " + to_string(reader->shape()) +
                                           ", but the result's is " + to_string(output.shape)};
  }
  const auto other = reader->read(DType::f32);
  if (!other.ok()) return other.status();
  const auto comparison =
      conformance::compare_output(op, output.shape, output.type, values_of(output), values_of(*other));
  std::fprintf(stream, "distance: %.2g from %s\n", comparison.max_error, path.c_str());
  return {};
}

}  // namespace vknorm::command
