// ncnn blobs from and to dense row-major values, for the compare tool, the tests and the benchmark. It has
// its own index arithmetic, so that it can check the plugin's.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <mat.h>

#include "vknorm/tensor.h"

namespace vknorm::blobs {

struct BlobSpec {
  Dims shape;  ///< Of one batch item: [w], [h, w], [c, h, w] or [c, d, h, w].
  DType type = DType::f32;
  int pack = 1;   ///< 4 needs a first axis that 4 divides.
  int batch = 1;  ///< Over 1 needs an ncnn with batches.
};

/// The packing that ncnn's own GPU layers use for this shape.
int natural_pack(const Dims& shape);

/// Uninitialized. Empty if there is not enough memory.
ncnn::Mat create_blob(const BlobSpec& spec);

/// With these values. Its padding is filled with `padding_byte`, of which all ones make a NaN in every type.
ncnn::Mat make_blob(const BlobSpec& spec, std::span<const float> values, int padding_byte = 0xFF);

/// Of one batch item.
Dims shape_of(const ncnn::Mat& blob);

/// `count` values from number `first` on, counting through the batch; all that remain if `count` is negative.
std::vector<float> read_blob(const ncnn::Mat& blob, DType type = DType::f32, int64_t first = 0,
                             int64_t count = -1);

}  // namespace vknorm::blobs
