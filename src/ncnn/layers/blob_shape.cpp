#include "ncnn/layers/blob_shape.h"

#include "base/sizes.h"
#include "ncnn/backend/backend.h"

namespace vknorm::plugin {

DType storage_type(const ncnn::Option& opt) {
  if (opt.use_bf16_storage || opt.use_bf16_packed) return DType::bf16;
  return opt.use_fp16_storage || opt.use_fp16_packed ? DType::f16 : DType::f32;
}

ncnn::Option in_fp32(ncnn::Option opt) {
  opt.use_fp16_packed = opt.use_fp16_storage = opt.use_bf16_packed = opt.use_bf16_storage = false;
  return opt;
}

BlobShape BlobShape::on_gpu(const Dims& sizes, DType type, int64_t batch, int64_t pack) {
  BlobShape shape;
  const int rank = shape.dims = sizes.rank();
  shape.type = type;
  shape.bits = 8 * element_bytes(type);
  shape.pack = pack != 0 ? pack : (sizes[0] % 4 == 0 ? 4 : 1);
  shape.n = batch;
  shape.c = rank >= 3 ? sizes[0] : 1;
  shape.d = rank == 4 ? sizes[1] : 1;
  shape.h = rank >= 2 ? sizes[rank - 2] : 1;
  shape.w = sizes[rank - 1];
  // Channels begin on 16 bytes, and the items of a batch on 4096.
  const int64_t lanes = rank >= 3 ? shape.pack : 1;
  shape.channel_stride = round_up(shape.d * shape.h * shape.w * lanes, 128 / shape.bits);
  shape.batch_stride = round_up(shape.channel_stride * shape.c / lanes, batch > 1 ? 32768 / shape.bits : 1);
  return shape;
}

Dims BlobShape::sizes() const {
  if (dims <= 2) return dims == 2 ? Dims{h, w} : (dims == 1 ? Dims{w} : Dims{});
  return dims == 3 ? Dims{c, h, w} : Dims{c, d, h, w};
}

Layout BlobShape::layout() const {
  const Tensor channels = as_channels();
  const Layout slices = {channels.shape[1], channels.shape[2], channels.strides[1], dims == 1 ? 1 : pack};
  const bool has_gaps = slices.outer > slices.pack && slices.stride != slices.inner * slices.pack;
  const bool interleaves = slices.pack > 1 && slices.inner > 1;
  return has_gaps || interleaves ? slices : Layout{1, slices.outer * slices.inner};
}

bool BlobShape::lies_like(const BlobShape& other) const {
  return bits == other.bits && layout() == other.layout() && n == other.n &&
         (n == 1 || batch_stride == other.batch_stride);
}

void BlobShape::assign_to(ncnn::VkMat& blob) const {
  blob.dims = dims;
  blob.elempack = static_cast<int>(pack);
  blob.elemsize = static_cast<size_t>(bits / 8 * pack);
  blob.w = static_cast<int>(dims == 1 ? w / pack : w);
  blob.h = static_cast<int>(dims == 2 ? h / pack : h);
  blob.d = static_cast<int>(d);
  blob.c = static_cast<int>(dims >= 3 ? c / pack : c);
  blob.cstep = static_cast<size_t>(channel_stride / pack);
#if NCNN_BATCH
  blob.n = static_cast<int>(n);
  blob.nstep = static_cast<size_t>(batch_stride / pack);
#endif
}

ncnn::VkMat BlobShape::allocate(ncnn::VkAllocator* allocator) const {
  ncnn::VkMat model;
  assign_to(model);
  ncnn::VkMat blob;
  blob.create_like(model, allocator);
  if (!blob.empty()) await_earlier_users(blob);
  return blob;
}

// Packing changes nothing in a vector, whose lanes are neighbours anyway.
Tensor BlobShape::as_channels() const {
  if (dims == 1) return {type, {n, w, 1}, {batch_stride, 1, 1}};
  if (dims == 2) return {type, {n, h, w}, {batch_stride, w * pack, pack}, pack > 1 ? 1 : -1};
  return {type, {n, c, d * h * w}, {batch_stride, channel_stride, pack}, pack > 1 ? 1 : -1};
}

Tensor BlobShape::as_rows(int64_t width) const {
  if (dims <= 2) return dims == 1 ? Tensor{type, {n, w}, {batch_stride, 1}} : as_channels();
  const Dims strides = {batch_stride, channel_stride, width * pack, pack};
  return {type, {n, c, d * h * w / width, width}, strides, pack > 1 ? 1 : -1};
}

}  // namespace vknorm::plugin
