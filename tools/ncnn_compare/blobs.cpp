#include "blobs.h"

#include <cstddef>
#include <cstring>

#include "vknorm/host.h"

namespace vknorm::blobs {
namespace {

/// A blob as [batch, outer, inner], where ncnn packs `outer`. Steps are in packs.
struct Geometry {
  explicit Geometry(const ncnn::Mat& blob)
      : pack(blob.elempack),
        outer(shape_of(blob)[0]),
        inner(element_count(shape_of(blob)) / outer),
        outer_step(blob.dims >= 3 ? static_cast<int64_t>(blob.cstep) : inner),
        batch_step(static_cast<int64_t>(blob.total())),
        scalar_bytes(blob.elemsize / static_cast<size_t>(blob.elempack)) {
#if NCNN_BATCH
    batch = blob.n;
    if (batch > 1) batch_step = static_cast<int64_t>(blob.nstep);
#endif
  }

  size_t byte_offset(int64_t index) const {
    const int64_t line = index / inner % outer;
    const int64_t packs = index / inner / outer * batch_step + line / pack * outer_step + index % inner;
    return static_cast<size_t>(packs * pack + line % pack) * scalar_bytes;
  }

  int64_t batch = 1;
  int64_t pack, outer, inner, outer_step, batch_step;
  size_t scalar_bytes;
};

}  // namespace

int natural_pack(const Dims& shape) {
  return shape[0] % 4 == 0 ? 4 : 1;
}

ncnn::Mat create_blob(const BlobSpec& spec) {
  const auto size = [&](int axis) {
    return static_cast<int>(spec.shape[axis] / (axis == 0 ? spec.pack : 1));
  };
  const auto bytes = static_cast<size_t>(element_bytes(spec.type)) * static_cast<size_t>(spec.pack);
  ncnn::Mat item;
  if (spec.shape.rank() == 1) item.create(size(0), bytes, spec.pack);
  if (spec.shape.rank() == 2) item.create(size(1), size(0), bytes, spec.pack);
  if (spec.shape.rank() == 3) item.create(size(2), size(1), size(0), bytes, spec.pack);
  if (spec.shape.rank() == 4) item.create(size(3), size(2), size(1), size(0), bytes, spec.pack);
  if (spec.batch == 1) return item;
  ncnn::Mat batch;
#if NCNN_BATCH
  batch.create_like(item, spec.batch);
#endif
  return batch;
}

ncnn::Mat make_blob(const BlobSpec& spec, std::span<const float> values, int padding_byte) {
  ncnn::Mat blob = create_blob(spec);
  if (blob.empty()) return blob;
  const Geometry geometry(blob);
  auto* storage = static_cast<std::byte*>(blob.data);
  std::memset(storage, padding_byte,
              static_cast<size_t>(geometry.batch * geometry.batch_step) * blob.elemsize);
  const std::vector<std::byte> encoded = encode(spec.type, values.data(), values.size());
  for (size_t index = 0; index < values.size(); ++index) {
    std::memcpy(storage + geometry.byte_offset(static_cast<int64_t>(index)),
                &encoded[index * geometry.scalar_bytes], geometry.scalar_bytes);
  }
  return blob;
}

Dims shape_of(const ncnn::Mat& blob) {
  Dims shape;
  if (blob.dims >= 3) shape.push_back(blob.c);
  if (blob.dims == 4) shape.push_back(blob.d);
  if (blob.dims >= 2) shape.push_back(blob.h);
  shape.push_back(blob.w);
  shape[0] *= blob.elempack;
  return shape;
}

std::vector<float> read_blob(const ncnn::Mat& blob, DType type, int64_t first, int64_t count) {
  if (blob.empty()) return {};
  const Geometry geometry(blob);
  const auto size =
      static_cast<size_t>(count >= 0 ? count : geometry.batch * geometry.outer * geometry.inner - first);
  std::vector<std::byte> encoded(size * geometry.scalar_bytes);
  for (size_t index = 0; index < size; ++index) {
    std::memcpy(
        &encoded[index * geometry.scalar_bytes],
        static_cast<const std::byte*>(blob.data) + geometry.byte_offset(first + static_cast<int64_t>(index)),
        geometry.scalar_bytes);
  }
  return decode(type, encoded.data(), size);
}

}  // namespace vknorm::blobs
