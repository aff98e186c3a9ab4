#include "ncnn/layers/blob_shape.h"

#include <string_view>

#include "base/sizes.h"

namespace vknorm::plugin {
namespace {

Tensor tensor(DType type, const Dims& shape, const Dims& strides, bool packed) {
  return {.type = type, .shape = shape, .strides = strides, .packed_axis = packed ? 1 : -1, .memory = {}};
}

}  // namespace

BlobShape BlobShape::on_gpu(const ncnn::Mat& hint, DType net_type) {
  BlobShape shape(hint);
  shape.type = net_type;
  shape.bits = 8 * element_bytes(net_type);
  shape.pack = shape.outermost() % 4 == 0 ? 4 : 1;
  // Channels begin on 16 bytes.
  shape.channel_stride = round_up(shape.d * shape.h * shape.w * shape.pack, 128 / shape.bits);
  return shape;
}

uint64_t BlobShape::hash() const {
  static_assert(std::has_unique_object_representations_v<BlobShape>);
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(this), sizeof *this});
}

int64_t BlobShape::outermost() const {
  if (dims == 1) return w;
  return dims == 2 ? h : c;
}

// Packing changes nothing in a vector, whose lanes are neighbours anyway.
Tensor BlobShape::as_channels() const {
  if (dims == 1) return tensor(type, {n, w, 1}, {batch_stride, 1, 1}, false);
  if (dims == 2) return tensor(type, {n, h, w}, {batch_stride, w * pack, pack}, pack > 1);
  return tensor(type, {n, c, d * h * w}, {batch_stride, channel_stride, pack}, pack > 1);
}

Tensor BlobShape::as_rows(int64_t width) const {
  if (dims == 1) return tensor(type, {n, w}, {batch_stride, 1}, false);
  if (dims == 2) return as_channels();
  return tensor(type, {n, c, d * h * w / width, width}, {batch_stride, channel_stride, width * pack, pack},
                pack > 1);
}

Tensor BlobShape::as_one_channel() const {
  return tensor(type, {n, 1, h * w}, {batch_stride, h * w, 1}, false);
}

}  // namespace vknorm::plugin
