#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "vknorm/export.h"
#include "vknorm/status.h"

namespace vknorm {

/// How elements are stored. Arithmetic is always fp32. Only an output can be i8, and it needs
/// Operands::scale_out.
enum class DType { f32, f16, bf16, i8 };

constexpr int element_bytes(DType type) {
  return type == DType::f32 ? 4 : (type == DType::i8 ? 1 : 2);
}

constexpr int kMaxRank = 8;
constexpr int64_t kMaxElements = int64_t{1} << 40;  ///< In a tensor, and in the memory that its strides span.
constexpr int64_t kMaxGroupElements = (int64_t{1} << 31) - 1;  ///< In one row or group of a norm.
constexpr int64_t kMaxHadamardSize = int64_t{1} << 24;

/// A shape or its strides, slowest axis first. Axes past kMaxRank are counted but not kept, so that a layer
/// can report the rank when it refuses it.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.size()) {}
  explicit Dims(const int64_t* values, size_t count) {
    for (size_t axis = 0; axis < count; ++axis) push_back(values[axis]);
  }

  void push_back(int64_t value) {
    if (rank_ < kMaxRank) (*this)[rank_] = value;
    ++rank_;
  }

  int rank() const { return rank_; }
  int64_t& operator[](int axis) { return values_[static_cast<size_t>(axis)]; }
  int64_t operator[](int axis) const { return values_[static_cast<size_t>(axis)]; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + (rank_ < kMaxRank ? rank_ : kMaxRank); }

  bool operator==(const Dims& other) const { return rank_ == other.rank_ && values_ == other.values_; }
  bool operator!=(const Dims& other) const { return !(*this == other); }

 private:
  std::array<int64_t, kMaxRank> values_{};
  int rank_ = 0;
};

/// Bytes of a device buffer. Nothing outside the range is changed.
struct BufferRange {
  uint64_t handle = 0;  ///< The backend's name for the buffer (a VkBuffer on a Device); 0 for none.
  uint64_t offset = 0;
  uint64_t size = 0;
};

/// Where a tensor's elements lie. Element (i0, i1, ...) is `offset + i0 * strides[0] + i1 * strides[1] + ...`
/// elements into `memory`, except that index i of the packed axis adds `i / 4 * stride + i % 4`.
struct Tensor {
  DType type = DType::f32;
  Dims shape;
  Dims strides;          ///< In elements, none negative.
  int packed_axis = -1;  ///< The axis interleaved by four, as in ncnn's pack4; its size is a multiple of 4.
  int64_t offset = 0;    ///< In elements.
  BufferRange memory;    ///< Only `forward` needs a handle.
};

/// A row-major tensor without gaps.
VKNORM_API Tensor dense_tensor(DType type, const Dims& shape, const BufferRange& memory = {});

/// A tensor without gaps in which four neighbours along `packed_axis` lie side by side.
VKNORM_API Tensor packed_tensor(DType type, const Dims& shape, int packed_axis,
                                const BufferRange& memory = {});

/// A tensor of `shape` whose memory holds its transpose: `axes` lists its axes from the slowest in memory to
/// the fastest. Use it as an output to get the result permuted, as by NumPy's transpose(axes). It fails
/// unless `axes` names each axis once.
VKNORM_API Result<Tensor> transposed_tensor(DType type, const Dims& shape, const Dims& axes,
                                            const BufferRange& memory = {});

/// The product of the sizes, or INT64_MAX where that would overflow.
VKNORM_API int64_t element_count(const Dims& shape);

/// "f32", "f16", "bf16" or "i8".
VKNORM_API const char* to_string(DType type);

/// Such as "1x320x64x64".
VKNORM_API std::string to_string(const Dims& shape);

}  // namespace vknorm
