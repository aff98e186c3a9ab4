#include "ncnn/blob_shape.h"

#include "base/sizes.h"

namespace vknorm::plugin {
namespace {

Tensor tensor(const Dims& shape, const Dims& strides, bool packed) {
  return {.type = DType::f32,
          .shape = shape,
          .strides = strides,
          .packed_axis = packed ? 1 : -1,
          .offset = 0,
          .memory = {}};
}

}  // namespace

BlobShape BlobShape::on_gpu(const ncnn::Mat& hint, int bits) {
  BlobShape shape(hint);
  shape.pack = shape.outermost() % 4 == 0 ? 4 : 1;
  // Channels begin on 16 bytes.
  shape.channel_stride = round_up(shape.d * shape.h * shape.w * shape.pack, 128 / bits);
  return shape;
}

int64_t BlobShape::outermost() const {
  if (dims == 1) return w;
  return dims == 2 ? h : c;
}

// Packing changes nothing in a vector, whose lanes are neighbours anyway.
Tensor BlobShape::as_channels() const {
  if (dims == 1) return tensor({n, w, 1}, {batch_stride, 1, 1}, false);
  if (dims == 2) return tensor({n, h, w}, {batch_stride, w * pack, pack}, pack > 1);
  return tensor({n, c, d * h * w}, {batch_stride, channel_stride, pack}, pack > 1);
}

Tensor BlobShape::as_rows(int64_t width) const {
  if (dims == 1) return tensor({n, w}, {batch_stride, 1}, false);
  if (dims == 2) return as_channels();
  return tensor({n, c, d * h * w / width, width}, {batch_stride, channel_stride, width * pack, pack},
                pack > 1);
}

Tensor BlobShape::as_one_channel() const {
  return tensor({n, 1, h * w}, {batch_stride, h * w, 1}, false);
}

}  // namespace vknorm::plugin
