// ncnn's blobs as vknorm's tensors.
#pragma once

#include <cstdint>

#include <mat.h>

#include "vknorm/tensor.h"

namespace vknorm::plugin {

/// 1 where ncnn has no batches.
template <typename Blob>
int batch_size([[maybe_unused]] const Blob& blob) {
#if NCNN_BATCH
  return blob.n;
#else
  return 1;
#endif
}

/// A view of one item of a batch.
template <typename Blob>
Blob batch_item(const Blob& blob, [[maybe_unused]] int index) {
#if NCNN_BATCH
  if (blob.n > 1) return blob.batch(index);
#endif
  return blob;
}

/// The geometry of a Mat or a VkMat, counted in scalars where ncnn counts packs.
struct BlobShape {
  template <typename Blob>
  explicit BlobShape(const Blob& blob)
      : dims(blob.dims),
        pack(blob.elempack),
        n(batch_size(blob)),
        c(int64_t{blob.c} * (dims >= 3 ? pack : 1)),
        d(blob.d),
        h(int64_t{blob.h} * (dims == 2 ? pack : 1)),
        w(int64_t{blob.w} * (dims == 1 ? pack : 1)),
        channel_stride(static_cast<int64_t>(blob.cstep) * pack),
        batch_stride(channel_stride * blob.c) {
#if NCNN_BATCH
    if (n > 1) batch_stride = static_cast<int64_t>(blob.nstep) * pack;
#endif
  }

  /// Of the blob that Net will make for a shape hint. Only newer versions of ncnn pack the hint itself.
  static BlobShape on_gpu(const ncnn::Mat& hint, int bits);

  bool same_sizes(const BlobShape& other) const {
    return dims == other.dims && n == other.n && c == other.c && d == other.d && h == other.h && w == other.w;
  }

  /// The size of the slowest axis within a batch item, which is the one that ncnn packs.
  int64_t outermost() const;

  /// [n, outermost, all else].
  Tensor as_channels() const;

  /// [n, ..., width], where `width` is w, w * h or w * h * d, and includes no packed axis but that of a
  /// vector.
  Tensor as_rows(int64_t width) const;

  /// [n, 1, all else] of a blob of 1 or 2 dims, in storage order.
  Tensor as_one_channel() const;

  int dims;
  int64_t pack, n, c, d, h, w;
  int64_t channel_stride, batch_stride;
};

}  // namespace vknorm::plugin
