// What ncnn's light layers do, by their CPU versions. Sizes are those of one batch item, slowest first.
#pragma once

#include <span>

#include "ncnn/graph/graph.h"

namespace vknorm::plugin {

/// In the order of BinaryOp's parameter. The last three swap their operands.
enum class BinaryOp {
  add,
  subtract,
  multiply,
  divide,
  max,
  min,
  power,
  subtract_from,
  divide_into,
  raise_to,
  other
};

/// Of a BinaryOp or an Eltwise of two blobs; `other` for any other node.
BinaryOp binary_op_of(const Node& node);

/// The second operand of a BinaryOp that has it as a parameter.
std::optional<float> scalar_of(const Node& node);

/// Whether it computes e to the power of its input.
bool is_exponential(const Node& node);

/// Whether it returns its input as it is.
bool is_no_op(const Node& node);

/// Whether the node only gives its elements other sizes, in the same order.
bool is_reshape(const Node& node);

inline bool is_view(const Node& node) {
  return node.type == type::Permute || is_reshape(node);
}

/// Whether a call can do its work: arithmetic on single elements, or moving them.
bool is_light(const Node& node);

/// Whether ncnn's own version of this light layer runs on the CPU, or takes several dispatches.
inline bool is_slow_in_ncnn(const Node& node) {
  return node.is_moved() || node.type == type::Tile || node.type == type::RotaryEmbed ||
         (node.type == type::Eltwise && node.layer->bottoms.size() > 2);
}

/// The sizes of a view's result.
Result<Dims> reshaped(const Node& view, const Dims& sizes);

/// Where each axis of a Permute's result comes from; empty if it has no meaning for this rank.
std::vector<int> permuted_axes(const Node& permute, int rank);

/// Whether this ncnn's RotaryEmbed reads all of a table that is as wide as the blob, or only its first half.
bool rotary_halves_have_own_columns();

/// Empty if it loads no values.
Dims sizes_of_memory_data(const Node& node);

/// `sizes` with the axes of 1 that a BinaryOp adds to reach the rank of `other`.
Dims expanded(const Dims& sizes, const Dims& other);

/// The sizes of a BinaryOp's or an Eltwise's result. Only the first broadcasts.
Result<Dims> broadcast(const Node& binary, const Dims& first, const Dims& second);

/// Axes as bits, where bit 0 is the slowest.
using AxisSet = unsigned;

constexpr AxisSet all_axes(int rank) {
  return (1U << rank) - 1;
}

constexpr bool has_axis(AxisSet axes, int axis) {
  return ((axes >> axis) & 1U) != 0;
}

/// The axes that a Reduction names in a blob of this rank. Absent if the blob lacks one.
std::optional<AxisSet> reduced_axes(const Node& reduction, int rank);

/// The sizes of its result.
Dims reduced_sizes(const Node& reduction, const Dims& sizes, AxisSet axes);

/// The sizes of that top of any node but a Split, or why the plugin cannot compute them.
Result<Dims> result_sizes(const Node& node, std::span<const BlobShape> inputs, int top);

/// `sizes`, but 1 outside `axes`.
Dims sizes_along(const Dims& sizes, AxisSet axes);

}  // namespace vknorm::plugin
