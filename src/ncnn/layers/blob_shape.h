// ncnn's blobs as vknorm's tensors.
#pragma once

#include <atomic>

#include <mat.h>
#include <option.h>

#include "vknorm/tensor.h"

namespace vknorm::plugin {

/// The type in which ncnn keeps blobs on the GPU under these options.
DType storage_type(const ncnn::Option& opt);

/// The same options with fp32 for that type.
ncnn::Option in_fp32(ncnn::Option opt);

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
#if NCNN_BATCH
    if (n > 1) batch_stride = static_cast<int64_t>(blob.nstep) * pack;
#endif
  }

  /// Of the blob that ncnn allocates for these sizes. Without a `pack`, it is the one that Net prefers.
  static BlobShape on_gpu(const Dims& sizes, DType type, int64_t batch = 1, int64_t pack = 0);

  bool operator==(const BlobShape& other) const = default;
  uint64_t hash() const;

  /// Of one batch item, slowest first.
  Dims sizes() const;

  Layout layout() const;

  /// Whether a blob of the other shape holds the same elements in the same bytes.
  bool lies_like(const BlobShape& other) const;

  /// Gives `blob` this shape, and leaves its memory alone.
  void assign_to(ncnn::VkMat& blob) const;

  /// Empty if there is not enough memory.
  ncnn::VkMat allocate(ncnn::VkAllocator* allocator) const;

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
  DType type;
  int64_t bits, pack, n, c, d, h, w;
  int64_t channel_stride, batch_stride;
};

/// A number for each of a few recent shapes, and 0 for others. It may forget or err, so only speed and the
/// use of memory may depend on it. Thread-safe.
class ShapeMemo {
 public:
  uint32_t get(const BlobShape& shape) const {
    const uint64_t hash = shape.hash();
    const uint64_t entry = entries_[hash % entries_.size()];
    return entry >> 32 == static_cast<uint32_t>(hash) ? static_cast<uint32_t>(entry) : 0;
  }

  void set(const BlobShape& shape, uint32_t number) {
    entries_[shape.hash() % entries_.size()] = shape.hash() << 32 | number;
  }

 private:
  std::array<std::atomic<uint64_t>, 16> entries_{};  ///< Half of the shape's hash, above the number.
};

}  // namespace vknorm::plugin
