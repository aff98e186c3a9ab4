// An installed ncnn has no headers for its layers and Net keeps no parameters, so each layer is asked for its
// parameters by running it on a few numbers.
#include <cmath>

#include "ncnn/graph/attributes.h"
#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {
namespace {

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

std::optional<Attributes> with_first(int value) {
  ncnn::ParamDict attributes;
  attributes.set(0, value);
  return Attributes(attributes);
}

/// Knows only the sum of two blobs. None of the other operations makes 8 of 3 and 5.
std::optional<Attributes> binary_op(const ncnn::Layer& layer) {
  std::vector<ncnn::Mat> result(1);
  const bool adds = layer.bottoms.size() == 2 &&
                    layer.forward({scalar(3), scalar(5)}, result, plain_fp32()) == 0 && result[0][0] == 8;
  return adds ? with_first(0) : std::nullopt;
}

/// The exact form and the fast one differ by 4e-4 at -3.
std::optional<Attributes> gelu(const ncnn::Layer& layer) {
  const float y = evaluate(layer, -3);
  if (std::abs(y + 0.0040497F) < 1e-4F) return with_first(0);
  return std::abs(y + 0.0036374F) < 1e-4F ? with_first(1) : std::nullopt;
}

/// Every axis has its own size, so the result's shape tells where each went.
std::optional<Attributes> permute(const ncnn::Layer& layer) {
  ncnn::Mat start(5, 4, 3, 2);
  start.fill(0.0F);
  ncnn::Mat moved;
  if (layer.forward(start, moved, plain_fp32()) != 0 || moved.empty()) return std::nullopt;
  int order_type = 0;
  for (std::array sizes = {moved.c, moved.d, moved.h, moved.w}; std::ranges::prev_permutation(sizes).found;)
    ++order_type;
  return with_first(order_type);
}

}  // namespace

std::optional<Attributes> probe_attributes(const ncnn::Layer& layer, size_t /*index*/) {
  if (layer.typeindex == type::Split || layer.typeindex == type::Swish) return Attributes();
  if (layer.typeindex == type::BinaryOp) return binary_op(layer);
  if (layer.typeindex == type::GELU) return gelu(layer);
  if (layer.typeindex == type::Permute) return permute(layer);
  if (layer.typeindex == type::ReLU && evaluate(layer, -1) == 0) return Attributes();
  return std::nullopt;
}

}  // namespace vknorm::plugin
