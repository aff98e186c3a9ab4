// What a layer asks of the planner. The layer has checked it: shapes agree, every view lies within its
// memory, and nothing overlaps but in place.
#pragma once

#include <array>
#include <cstdint>

#include "shaders/constants.h"
#include "vknorm/layers.h"
#include "vknorm/tensor.h"

namespace vknorm {

template <typename T>
using PerOperand = std::array<T, shader::kOperandCount>;

constexpr PerOperand<const char*> kOperandRoles = {"input", "output",    "weight",    "bias", "residual",
                                                   "sum",   "mod_scale", "mod_shift", "mean", "rstd"};

constexpr bool is_written(size_t operand) {
  return operand == shader::kOutput || operand == shader::kSum || operand == shader::kMean ||
         operand == shader::kRstd;
}

constexpr bool is_statistic(size_t operand) {
  return operand == shader::kMean || operand == shader::kRstd;
}

/// An operand's elements in its buffer, counted from the buffer's start.
struct Storage {
  bool present = false;
  DType type = DType::f32;
  uint64_t handle = 0;
  int64_t first = 0;      ///< The element at index zero, which is the lowest.
  int64_t last = 0;       ///< The highest.
  int64_t end_bytes = 0;  ///< Where the caller's range ends.
};

/// An operand as strides along the input's axes, 0 where it is broadcast. A statistic of a channel norm
/// steps by its channel stride once a group.
struct View {
  Storage storage;
  int packed_axis = -1;
  std::array<int64_t, kMaxRank> strides{};
};

struct Problem {
  Dims shape;
  PerOperand<View> views;
  BufferRange scratch;
};

struct NormSpec {
  NormParams params;
  bool centered = true;
  uint32_t reduced_axes = 0;  ///< A bit for each axis that is normalized whole.
  int channel_axis = -1;      ///< The axis that is normalized in groups, if any.
  int64_t group_channels = 1;
  int64_t rotate = 0;
};

/// The transform is along the last axis; its signs are the weight.
struct HadamardSpec {
  int64_t size = 1;
  int order = 1;
  float scale = 1;
  bool inverse = false;
};

}  // namespace vknorm
