// What a layer hands to the planner: the operands of a call as strided views, and the list of steps to
// compute.
//
// The layer checks that shapes agree, that every view lies within its memory, and that a written
// tensor overlaps another only if it is exactly in place.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "shaders/constants.h"
#include "shaders/reductions/reductions.h"
#include "shaders/steps/steps.h"
#include "vknorm/backend.h"

namespace vknorm {

/// What a call does with an operand. Those from `output` on are written.
enum class Role {
  input,
  before,  ///< The argument of a step before the reduction.
  after,   ///< The argument of a step after the reduction.
  added,   ///< The same, but the output may be written over it, in place.
  output,
  sum,       ///< Receives the value that enters the reduction, such as input + residual.
  statistic  ///< Receives f32 results of the reduction: a mean, an rstd, or quantization scales.
};

constexpr bool is_written(Role role) {
  return role >= Role::output;
}

/// The shape that an operand must have, given the input's.
enum class ShapeRule {
  full,        ///< The input's shape.
  weights,     ///< The normalized axes, or those flattened, or [C]. Layer::load_weights can supply it.
  broadcast,   ///< Any that NumPy would broadcast to the input's.
  statistics,  ///< Layer::statistics_shape.
  pairs,       ///< A rotary table: broadcast, but its last axis is half the input's, or all of it.
  scales,      ///< Layer::scales_shape.
};

/// What an operand is for.
struct OperandUse {
  const char* name;
  Role role;
  ShapeRule shape = ShapeRule::full;
  uint32_t which = 0;  ///< Tells the mean from the rstd, and the rotary cosines from the sines.
};

inline constexpr OperandUse kInputOperand = {.name = "input", .role = Role::input};
inline constexpr OperandUse kOutputOperand = {.name = "output", .role = Role::output};

constexpr size_t kMaxSlots = 15;

template <typename T>
using PerSlot = std::array<T, kMaxSlots>;

/// Where an operand's elements lie. `first` and `last` count elements from the start of the buffer.
struct Storage {
  const OperandUse* kind;  ///< Null if the operand is absent or empty.
  DType type;
  uint64_t handle;    ///< A tensor that has no buffer yet gets a made-up one of its own.
  int64_t first;      ///< The element at index zero. Strides are never negative, so it is the lowest.
  int64_t last;       ///< The highest element.
  int64_t end_bytes;  ///< The end of the caller's BufferRange, in bytes.

  bool has(Role role) const { return kind != nullptr && kind->role == role; }
  bool has(ShapeRule shape) const { return kind != nullptr && kind->shape == shape; }
  int64_t start_byte() const { return first * element_bytes(type); }
  int64_t end_byte() const { return (last + 1) * element_bytes(type); }

  /// Whether the two byte ranges overlap. Interleaved tensors that share no element count as overlapping.
  bool meets(const Storage& other) const {
    return kind != nullptr && other.kind != nullptr && handle == other.handle &&
           start_byte() < other.end_byte() && other.start_byte() < end_byte();
  }
};

/// An operand as strides along the input's axes. A stride is 0 where the operand is broadcast.
///
/// Three kinds of operand advance more slowly than the input along one axis: a channel norm's statistics by
/// one stride for each group of channels, rotary tables for each pair, and quantization scales for each
/// block.
struct View {
  Storage storage;
  int packed_axis;
  std::array<int64_t, kMaxRank> strides;
};

/// A fused Padding. The output is the interior of padded images, and the call fills their borders too. The
/// output's first element is the top left interior pixel of the first image. No pixel may be copied into both
/// of two opposite borders, and the program must not have a rotary embedding, an FWHT or a quantization.
struct Borders {
  uint32_t fill;                  ///< How the borders are filled, such as shader::kReflected.
  float constant;                 ///< For shader::kConstantFill.
  std::array<uint8_t, 4> widths;  ///< Top, bottom, left and right.
  int64_t pack;                   ///< The elements of a pixel: 1 or 4.
  int64_t height;                 ///< Of the interior, in pixels.
  int64_t pitch;                  ///< The pixels of a row, with its borders.
  int64_t image_stride;           ///< In elements.
};

/// The operands of one call: input, output, and then those that it has. Scales come last.
struct Problem {
  Dims shape;
  size_t slots = 0;
  PerSlot<View> views;  ///< Unused slots stay uninitialized: zeroing them costs 10% of a call.
  BufferRange scratch;
  const Borders* borders = nullptr;
  bool general = false;         ///< Prefer general kernels, which take any size, to fitted ones.
  bool spares_scratch = false;  ///< Do not ask for scratch that would only make the call faster.

  /// The tensor whose layout the threads follow if input and output differ. Scattered loads cost less than
  /// scattered stores, so it is the output, unless there is none or the tensors must be cut to fit the
  /// bindings.
  size_t leading_slot = shader::kInput;

  std::span<const View> used_views() const { return {views.data(), slots}; }
};

/// One elementwise operation (shaders/steps/steps.h) on the earlier value `value` and an argument. The
/// argument is the earlier value `other` if there is one. Otherwise it is the operand in `slot`, if any, plus
/// `constant`.
struct Step {
  uint32_t kind;
  uint32_t value;
  uint32_t slot = shader::kNoSlot;
  float constant = 0;
  uint32_t other = shader::kNoValue;

  /// All fields but the constant, packed as the shader reads them.
  uint32_t code() const { return kind | slot << 8 | value << 16 | other << 24; }
};

/// A list of expressions, with the reduction somewhere among them. The last value is the program's result.
/// Steps after the reduction can read only one value from before it: the one that was reduced.
///
/// silu(norm(x + r)) * g, with r and g in slots 2 and 3, is written as:
///
///     steps.add({kAddStep, kInputValue, 2});
///     const uint32_t activated = steps.add({kSiluStep, steps.reduce()});
///     steps.add({kMultiplyStep, activated, 3});
class Steps {
 public:
  static constexpr size_t kCapacity = kMaxSlots;

  /// Returns the number by which later steps name its result. Steps past the capacity are counted but not
  /// kept, so that the call can be refused later.
  uint32_t add(const Step& step) {
    if (count_ < kCapacity) steps_[count_] = step;
    return last_ = shader::kFirstStepValue + count_++;
  }

  /// Puts the reduction here, and returns the number of its result.
  uint32_t reduce() {
    before_reduction_ = count_;
    return last_ = shader::kNormalizedValue;
  }

  uint32_t last_value() const { return last_; }
  size_t count() const { return count_; }
  size_t count_before_reduction() const { return before_reduction_; }
  std::span<const Step> list() const { return {steps_.data(), std::min<size_t>(count_, kCapacity)}; }

 private:
  std::array<Step, kCapacity> steps_{};
  uint32_t count_ = 0;
  uint32_t before_reduction_ = 0;
  uint32_t last_ = shader::kInputValue;
};

/// Steps with one reduction, and then perhaps a rotary embedding, a Hadamard transform and a quantization.
struct RowProgram {
  Steps steps;

  uint32_t reduction = 0;
  float eps = 0;
  uint32_t eps_mode = 0;
  int correction = 0;         ///< The sum of squares is divided by N - correction.
  bool sums_squares = false;  ///< It is not divided at all, as in an L2 norm.
  bool keeps_mean = false;
  uint32_t reduced_axes = 0;  ///< A bit for each axis that is reduced over its whole length.
  int channel_axis = -1;      ///< The axis that is reduced in groups, if any.
  int64_t group_channels = 1;
  bool batch_invariant = false;
  bool is_elementwise = false;  ///< There is no reduction, so the planner may cut the tensor into any rows.

  // The size of the last axis, and the steps that mix elements along it. Those are 0 where absent.
  int64_t last_axis = 0;
  int64_t rope_distance = 0;   ///< Between the two elements of a rotary pair.
  bool rope_is_wide = false;   ///< The tables have an entry for each element, and not for each pair.
  int64_t hadamard_block = 0;  ///< The size of each FWHT. Its scale is an ordinary step.
  int64_t quant_block = 0;

  bool exponentiates() const { return reduction == shader::kSoftmax || reduction == shader::kLogSoftmax; }
  bool holds_blocks() const { return (rope_distance | hadamard_block | quant_block) != 0; }
  void scale_result(float factor) {
    steps.add({shader::kMultiplyStep, steps.last_value(), shader::kNoSlot, factor});
  }
};

/// An FWHT along the last axis, in blocks of `size`. Its signs, if any, are the operand after the output.
struct HadamardSpec {
  int64_t size = 1;
  int order = 1;
  float scale = 1;
  bool inverse = false;
};

}  // namespace vknorm
