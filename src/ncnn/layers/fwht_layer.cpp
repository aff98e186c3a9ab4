#include "ncnn/layers/fwht_layer.h"

#include "ncnn/layers/cpu_fwht.h"
#include "ncnn/layers/params.h"

namespace vknorm::plugin {
namespace {

enum ParamId { kScale, kBlock, kOrder, kInverse, kSignCount };

/// A binary .param file names custom layers by the order of their registration. Whether the first `fwht` in
/// such a file has the index that the app's next layer would have had without it.
bool may_stand_for_another(const ncnn::Layer& fwht, const ncnn::Net* net) {
  const auto is_earlier = [&](const ncnn::Layer* layer) {
    return layer != nullptr && layer != &fwht && layer->typeindex == fwht.typeindex;
  };
  return net != nullptr && fwht.type.empty() && std::ranges::none_of(net->layers(), is_earlier) &&
         has_own_layer(const_cast<ncnn::Net&>(*net), fwht.typeindex + 1);
}

}  // namespace

int FwhtLayer::load_param(const ncnn::ParamDict& dictionary) {
  if (may_stand_for_another(*this, registration().net)) {
    log_error(*this, "custom layer index " + std::to_string(typeindex & ~ncnn::LayerType::CustomBit) +
                         " is FWHT; if the file means the program's own layer, register that before calling "
                         "register_layers");
  }
  Params params(dictionary);
  params_ = {.scale = params.number(kScale),
             .order = params.whole(kOrder, 1),
             .block = params.whole(kBlock, 0),
             .inverse = params.whole(kInverse, 0) != 0};
  sign_count_ = params.whole(kSignCount, 0);
  if (!params.status().ok()) return log_status(*this, params.status());
  return sign_count_ < 0 ? log_status(*this, invalid("it cannot have ", sign_count_, " signs")) : 0;
}

int FwhtLayer::load_model(const ncnn::ModelBin& model) {
  return log_status(*this, weights_.load(model, sign_count_ > 0 ? 1 : 0, sign_count_, "signs"));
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
    return log_status(*this, invalid("expected a blob of unpacked 32-bit floats"));
  }
  // The library checks one row, so that the CPU refuses what the GPU would, and in the same words.
  Operands row;
  VKNORM_TRY_NCNN(log_status(*this, describe(BlobShape(blob), row)));
  row.input = row.output = dense_tensor(DType::f32, {blob.w});
  row.signs.reset();
  VKNORM_TRY_NCNN(log_status(*this, make_operator().scratch_bytes({}, row).status()));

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
