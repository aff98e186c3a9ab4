#include "command/inputs.h"

#include <utility>

#include "base/errors.h"

namespace vknorm::command {
namespace {

/// Beyond this many elements a driver's first-use work is small beside a second run.
constexpr int64_t kMaxWarmUpElements = int64_t{1} << 24;

}  // namespace

Status Inputs::open(const Request& request) {
  call_.input = {request.dtype.value_or(DType::f32), request.shape};
  if (request.input) VKNORM_TRY(open_file(*request.input, request.dtype, call_.input));
  const struct {
    const Path& path;
    std::optional<HostTensor>& tensor;
    DType type;
  } operands[] = {
      {request.residual, call_.residual, call_.input.type},
      {request.weight, call_.weight, DType::f32},
      {request.bias, call_.bias, DType::f32},
      {request.signs, call_.signs, DType::f32},
      {request.mod_scale, call_.mod_scale, DType::f32},
      {request.mod_shift, call_.mod_shift, DType::f32},
  };
  for (const auto& operand : operands) {
    if (!operand.path) continue;
    VKNORM_TRY(open_file(*operand.path, operand.type, operand.tensor.emplace()));
  }
  call_.output_type = request.out_dtype;
  if (request.sum_out) call_.sum_type = request.sum_dtype.value_or(call_.input.type);
  call_.mean = request.mean_out.has_value();
  call_.rstd = request.rstd_out.has_value();
  call_.warm_up = element_count(call_.input.shape) <= kMaxWarmUpElements;
  return {};
}

Status Inputs::load() {
  for (Source& source : sources_) {
    auto tensor = source.reader.read(source.tensor->type);
    if (!tensor.ok()) return tensor.status();
    *source.tensor = *std::move(tensor);
  }
  sources_.clear();
  return {};
}

Status Inputs::open_file(const std::string& path, std::optional<DType> type, HostTensor& tensor) {
  auto reader = npy::Reader::open(path);
  if (!reader.ok()) return reader.status();
  tensor = {type.value_or(reader->type()), reader->shape()};
  sources_.push_back({*std::move(reader), &tensor});
  return {};
}

}  // namespace vknorm::command
