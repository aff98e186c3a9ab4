#include "ncnn/fwht_layer.h"

#include <span>

#include "base/errors.h"
#include "ncnn/cpu_fwht.h"

namespace vknorm::plugin {
namespace {

enum ParamId { kScale, kBlock, kOrder, kInverse, kSignCount };

/// ParamDict::get would take the bits of "0=1" for a float's.
std::optional<float> read_scale(const ncnn::ParamDict& params) {
  constexpr int kAbsent = 0;
  constexpr int kInteger = 2;
  if (params.type(kScale) == kAbsent) return std::nullopt;
  return params.type(kScale) == kInteger ? static_cast<float>(params.get(kScale, 0))
                                         : params.get(kScale, 0.0F);
}

}  // namespace

int FwhtLayer::load_param(const ncnn::ParamDict& params) {
  params_ = {.scale = read_scale(params),
             .order = params.get(kOrder, 1),
             .block = params.get(kBlock, 0),
             .inverse = params.get(kInverse, 0) != 0};
  sign_count_ = params.get(kSignCount, 0);
  return sign_count_ < 0 ? report(invalid("it cannot have ", sign_count_, " signs")) : 0;
}

int FwhtLayer::load_model(const ncnn::ModelBin& model) {
  return report(weights_.load(model, sign_count_ > 0 ? 1 : 0, sign_count_, "signs"));
}

Status FwhtLayer::describe(const BlobShape& shape, Operands& operands) const {
  if (sign_count_ != 0 && sign_count_ != shape.w) {
    return invalid("it has ", sign_count_, " signs, but the blob's rows have ", shape.w, " elements");
  }
  operands.input = shape.as_rows(shape.w);
  operands.signs = weights_.tensor(0);
  return {};
}

// The layer claims neither packing nor 16-bit storage on the CPU, so Net hands it plain floats.
int FwhtLayer::forward_inplace(ncnn::Mat& blob, [[maybe_unused]] const ncnn::Option& opt) const {
  if (blob.empty() || blob.elemsize != sizeof(float) || blob.elempack != 1) {
    return report(invalid("expected a blob of unpacked 32-bit floats"));
  }
  // The core judges one row, so that the CPU refuses what the GPU would, and in the same words.
  Operands row;
  if (const Status status = describe(BlobShape(blob), row); !status.ok()) return report(status);
  row.input = row.output = dense_tensor(DType::f32, {blob.w});
  row.signs.reset();
  if (const Result<uint64_t> plan = make_core().scratch_bytes({}, row); !plan.ok())
    return report(plan.status());

  const auto width = static_cast<size_t>(blob.w);
  std::span<const float> signs;
  if (sign_count_ > 0) signs = {static_cast<const float*>(weights_.host()[0]), width};
  const CpuFwht transform(params_, width, signs);
  const int rows_a_channel = blob.d * blob.h;
  for (int index = 0; index < batch_size(blob); ++index) {
    ncnn::Mat item = batch_item(blob, index);
#ifdef _OPENMP
#pragma omp parallel for num_threads(opt.num_threads)
#endif
    for (int at = 0; at < blob.c * rows_a_channel; ++at) {
      transform({item.channel(at / rows_a_channel).row(at % rows_a_channel), width});
    }
  }
  return 0;
}

}  // namespace vknorm::plugin
