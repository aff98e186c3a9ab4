#include "ncnn/stock_layers.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <vector>

#include <layer_type.h>

#include "ncnn/blob_shape.h"

namespace vknorm::plugin {
namespace {

namespace type = ncnn::LayerType;

ncnn::Option plain_fp32() {
  ncnn::Option opt;
  opt.num_threads = 1;
  opt.use_packing_layout = opt.use_fp16_storage = opt.use_bf16_storage = false;
  return opt;
}

ncnn::Mat scalar(float value) {
  ncnn::Mat blob(1);
  blob.fill(value);
  return blob;
}

/// NaN if the layer fails.
float evaluate(const ncnn::Layer& activation, float x) {
  ncnn::Mat blob = scalar(x);
  return activation.forward_inplace(blob, plain_fp32()) == 0 ? blob[0] : std::nanf("");
}

/// ncnn is often built without RTTI. In every C++ ABI that it runs on, an object begins with its vtable's
/// address.
bool same_class(const ncnn::Layer& a, const ncnn::Layer* b) {
  return b != nullptr &&
         std::memcmp(static_cast<const void*>(&a), static_cast<const void*>(b), sizeof(void*)) == 0;
}

}  // namespace

bool is_stock(const ncnn::Layer& layer, int type) {
  using Owned = std::unique_ptr<ncnn::Layer>;
  return layer.typeindex == type && (same_class(layer, Owned(ncnn::create_layer_vulkan(type)).get()) ||
                                     same_class(layer, Owned(ncnn::create_layer_cpu(type)).get()));
}

bool is_add(const ncnn::Layer& layer) {
  if (!is_stock(layer, type::BinaryOp) || layer.one_blob_only || layer.bottoms.size() != 2) return false;
  std::vector<ncnn::Mat> result(1);
  // None of BinaryOp's other operations makes 8 of 3 and 5.
  return layer.forward({scalar(3), scalar(5)}, result, plain_fp32()) == 0 && result[0][0] == 8;
}

std::optional<Activation> activation_of(const ncnn::Layer& layer) {
  if (is_stock(layer, type::Swish)) return Activation::silu;
  if (is_stock(layer, type::ReLU) && evaluate(layer, std::numeric_limits<float>::lowest()) == 0) {
    return Activation::relu;
  }
  if (is_stock(layer, type::GELU)) {
    // The two forms differ by 4e-4 at -3.
    const float y = evaluate(layer, -3);
    if (std::abs(y + 0.0040497F) < 1e-4F) return Activation::gelu;
    if (std::abs(y + 0.0036374F) < 1e-4F) return Activation::gelu_tanh;
  }
  return std::nullopt;
}

bool moves_channels_last_and_back(const ncnn::Layer& first, const ncnn::Layer& second, int dims) {
  if (dims < 2 || !is_stock(first, type::Permute) || !is_stock(second, type::Permute)) return false;
  // Every axis has its own size, so a result's shape tells where each went.
  ncnn::Mat start(2, 3);
  if (dims == 3) start.create(2, 3, 4);
  if (dims == 4) start.create(2, 3, 4, 5);
  start.fill(0.0F);
  ncnn::Mat moved;
  ncnn::Mat restored;
  return first.forward(start, moved, plain_fp32()) == 0 && moved.w == BlobShape(start).outermost() &&
         second.forward(moved, restored, plain_fp32()) == 0 &&
         BlobShape(restored).same_sizes(BlobShape(start));
}

}  // namespace vknorm::plugin
