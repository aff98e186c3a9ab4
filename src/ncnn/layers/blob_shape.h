// ncnn's blobs as vknorm's tensors.
#pragma once

#include <mat.h>
#include <option.h>

#include "vknorm/tensor.h"

namespace vknorm::plugin {

/// The type in which ncnn keeps blobs on the GPU under these options.
DType storage_type(const ncnn::Option& opt);

/// The same options with fp32 for that type.
ncnn::Option in_fp32(ncnn::Option opt);

/// 1 where ncnn has no batches.
int batch_size(const auto& blob) {
  if constexpr (requires { blob.n; }) return blob.n;
  return 1;
}

/// A view of one item of a batch.
template <typename Blob>
Blob batch_item(const Blob& blob, [[maybe_unused]] int index) {
  if constexpr (requires { blob.nstep; }) return blob.n > 1 ? blob.batch(index) : blob;
  return blob;
}

/// Where the elements of a batch item lie, when they are counted as `outer` slices of `inner`. Two blobs hold
/// them in the same places exactly if their layouts are equal.
struct Layout {
  int64_t outer;
  int64_t inner;
  int64_t stride = 0;  ///< From one slice, or one pack of slices, to the next.
  int64_t pack = 1;

  bool operator==(const Layout& other) const = default;
};

/// The geometry of a Mat or a VkMat, counted in scalars where ncnn counts packs.
struct BlobShape {
  BlobShape() = default;

  /// `net_type` tells which of the 16-bit types a blob of 16 bits has.
  template <typename Blob>
  explicit BlobShape(const Blob& blob, DType net_type = DType::f32)
      : dims(blob.dims),
        type(blob.elembits() == 32 ? DType::f32 : (net_type == DType::bf16 ? net_type : DType::f16)),
        bits(blob.elembits()),
        pack(blob.elempack),
        n(batch_size(blob)),
        c(int64_t{blob.c} * (dims >= 3 ? pack : 1)),
        d(blob.d),
        h(int64_t{blob.h} * (dims == 2 ? pack : 1)),
        w(int64_t{blob.w} * (dims == 1 ? pack : 1)),
        channel_stride(static_cast<int64_t>(blob.cstep) * pack),
        batch_stride(channel_stride * blob.c) {
    if constexpr (requires { blob.nstep; })
      batch_stride = n > 1 ? static_cast<int64_t>(blob.nstep) * pack : batch_stride;
  }

  static constexpr int64_t kUnpacked = 1;

  /// Of the blob that ncnn allocates for these sizes. Without a `pack`, it is the one that Net prefers.
  static BlobShape on_gpu(const Dims& sizes, DType type, int64_t batch = 1, int64_t pack = 0);

  bool operator==(const BlobShape& other) const = default;

  /// Of one batch item, slowest first.
  Dims sizes() const;

  Layout layout() const;

  /// Whether a blob of the other shape holds the same elements in the same bytes.
  bool lies_like(const BlobShape& other) const;

  /// Gives `blob` this shape, and leaves its memory alone.
  void assign_to(ncnn::VkMat& blob) const;

  /// A blob of these sizes and this packing, with ncnn's usual strides. Empty if there is not enough memory.
  ncnn::VkMat allocate(ncnn::VkAllocator* allocator) const;

  /// [n, the slowest axis, all else].
  Tensor as_channels() const;

  /// [n, ..., width], where `width` is w, w * h or w * h * d, and includes no packed axis but that of a
  /// vector.
  Tensor as_rows(int64_t width) const;

  /// [n, 1, all else] of a blob of 1 or 2 dims, in storage order.
  Tensor as_one_channel() const { return {type, {n, 1, h * w}, {batch_stride, h * w, 1}}; }

  int dims = 0;
  DType type = DType::f32;
  int64_t bits = 0, pack = 1, n = 1, c = 0, d = 0, h = 0, w = 0;
  int64_t channel_stride = 0, batch_stride = 0;
};

}  // namespace vknorm::plugin
