// What a layer asks of the planner. The layer has checked it: shapes agree, every view lies within its
// memory, and nothing overlaps but in place.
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

enum class Role {
  input,
  before,  ///< The argument of a step before the reduction,
  after,   ///< or of one after it,
  added,   ///< or of one that the output may replace.
  output,
  sum,       ///< Receives what is reduced.
  statistic  ///< Receives a result of the reduction, in f32.
};

constexpr bool is_written(Role role) {
  return role >= Role::output;
}

enum class ShapeRule {
  full,        ///< The input's shape.
  weights,     ///< That of the normalized axes, or those flattened, or [C]. A layer can hold it loaded.
  broadcast,   ///< Any that NumPy would broadcast to the input's.
  statistics,  ///< Layer::statistics_shape.
  pairs,       ///< Broadcast, but with a last axis of half the input's, or all of it.
  scales,      ///< Layer::scales_shape.
};

/// What an operand is for.
struct OperandUse {
  const char* name;
  Role role;
  ShapeRule shape = ShapeRule::full;
  uint32_t which = 0;  ///< Of the reduction's statistics, or of the rotary embedding's tables.
};

inline constexpr OperandUse kInputOperand = {.name = "input", .role = Role::input};
inline constexpr OperandUse kOutputOperand = {.name = "output", .role = Role::output};

constexpr size_t kMaxSlots = 15;

template <typename T>
using PerSlot = std::array<T, kMaxSlots>;

/// An operand's elements in its buffer, counted from the buffer's start.
struct Storage {
  const OperandUse* kind;  ///< Null where there are none.
  DType type;
  uint64_t handle;    ///< A tensor that has no buffer yet gets a made-up one of its own.
  int64_t first;      ///< The element at index zero, which is the lowest.
  int64_t last;       ///< The highest.
  int64_t end_bytes;  ///< Where the caller's range ends.

  bool has(Role role) const { return kind != nullptr && kind->role == role; }
  bool has(ShapeRule shape) const { return kind != nullptr && kind->shape == shape; }
  int64_t start_byte() const { return first * element_bytes(type); }
  int64_t end_byte() const { return (last + 1) * element_bytes(type); }

  /// Whether the spans of the two overlap, even if their elements take turns.
  bool meets(const Storage& other) const {
    return kind != nullptr && other.kind != nullptr && handle == other.handle &&
           start_byte() < other.end_byte() && other.start_byte() < end_byte();
  }
};

/// An operand as strides along the input's axes, 0 where it is broadcast. A statistic of a channel norm
/// steps by its channel stride once a group, and tables and scales by their last one once a pair or block.
struct View {
  Storage storage;
  int packed_axis;
  std::array<int64_t, kMaxRank> strides;
};

/// Says that the output is the inside of padded images, whose borders the call fills too. Its first element
/// is the first image's top left pixel. Along each axis, no pixel is near enough to both edges to go into
/// both borders. The program has no step that mixes a block.
struct Borders {
  uint32_t fill;                  ///< shader::kReflected or its like.
  float constant;                 ///< For shader::kConstantFill.
  std::array<uint8_t, 4> widths;  ///< Top, bottom, left and right.
  int64_t pack;                   ///< The elements of a pixel: 1 or 4.
  int64_t height;                 ///< Of the inside.
  int64_t pitch;                  ///< The pixels of a row, with its borders.
  int64_t image_stride;           ///< In elements.
};

/// The operands of one call: input, output, and then those that it has. Scales come last.
struct Problem {
  Dims shape;
  size_t slots = 0;
  PerSlot<View> views;  ///< The rest is not initialized: that would take a tenth of a call.
  BufferRange scratch;
  const Borders* borders = nullptr;
  bool general = false;         ///< To be run by kernels that suit any size, where there are such.
  bool spares_scratch = false;  ///< Takes none that would only make it faster.

  std::span<const View> used_views() const { return {views.data(), slots}; }
};

/// One expression of a program: a function of an earlier value and an argument (shaders/steps/steps.h).
struct Step {
  uint32_t kind;
  uint32_t value;
  uint32_t slot = shader::kNoSlot;  ///< The argument is this operand plus `constant`,
  float constant = 0;
  uint32_t other = shader::kNoValue;  ///< unless it is this earlier value.

  /// All but the constant, as a shader reads it.
  uint32_t code() const { return kind | slot << 8 | value << 16 | other << 24; }
};

/// A list of expressions, with the reduction somewhere among them. The last value is the program's result.
/// Of the values before the reduction, the later steps can read only the last, which is what was reduced.
///
/// silu(norm(x + r)) * g, with r and g in slots 2 and 3, is written as:
///
///     steps.add({kAddStep, kInputValue, 2});
///     const uint32_t activated = steps.add({kSiluStep, steps.reduce()});
///     steps.add({kMultiplyStep, activated, 3});
class Steps {
 public:
  static constexpr size_t kCapacity = kMaxSlots;

  /// Returns the number of its result. Steps past the capacity are only counted.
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
  int correction = 0;         ///< The squares are divided by their count less this,
  bool sums_squares = false;  ///< or not at all.
  bool keeps_mean = false;
  uint32_t reduced_axes = 0;  ///< A bit for each axis that is reduced whole.
  int channel_axis = -1;      ///< The axis that is reduced in groups, if any.
  int64_t group_channels = 1;
  bool batch_invariant = false;
  bool is_elementwise = false;  ///< It has no statistics at all, so any elements may form a row.

  // These are along the last axis, and 0 where the step is absent.
  int64_t last_axis = 0;
  int64_t rope_distance = 0;   ///< Between the elements of a pair.
  bool rope_is_wide = false;   ///< The tables have an entry for each element, and not for each pair.
  int64_t hadamard_block = 0;  ///< It is not scaled.
  int64_t quant_block = 0;

  bool exponentiates() const { return reduction == shader::kSoftmax || reduction == shader::kLogSoftmax; }
  bool holds_blocks() const { return (rope_distance | hadamard_block | quant_block) != 0; }
  void scale_result(float factor) {
    steps.add({shader::kMultiplyStep, steps.last_value(), shader::kNoSlot, factor});
  }
};

/// The transform is along the last axis. Its signs are in the first free slot.
struct HadamardSpec {
  int64_t size = 1;
  int order = 1;
  float scale = 1;
  bool inverse = false;
};

}  // namespace vknorm
