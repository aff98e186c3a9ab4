// The operands of a call that is being written, and the grid over which they lie.
#pragma once

#include "ncnn/fusion/call_axes.h"
#include "ncnn/graph/windows.h"

namespace vknorm::plugin {

/// For every element that a call computes, which element of some value goes into it.
using Order = Space::Numbering;

/// What an operand reads or writes: a value of the run, or fp32 values that were loaded with the model.
struct Source {
  int value = -1;
  std::optional<Constant> constant = std::nullopt;
};

class CallBuilder {
 public:
  /// The call computes an element for each of this shape's.
  CallBuilder(const Run& run, const BlobShape& computed);

  FusedCall& call() { return call_; }
  Space& space() { return space_; }

  /// The order of a blob of `part`, where it is broadcast to one of `sizes` that has `order`.
  Result<Order> broadcast_order(Order order, const Dims& sizes, const Dims& part);

  /// The order of a blob of `sizes`, whose `window` has `order`.
  Result<Order> order_around(Order order, const Window& window, const Dims& sizes);

  /// Makes the rows of the call those of `norm`, on a blob of `sizes` that has `order`.
  Status assign_roles(const Norm& norm, Order order, const Dims& sizes);

  /// Whether it changes only along the axes that the operator's own weights follow.
  bool is_like_weights(Order order) const;

  /// Returns its slot.
  Result<uint32_t> add_operand(const OperandUse& use, const Source& source, Order order);

  /// Ends the call with a rotary embedding of a blob that has `order`.
  Status add_rotary_embedding(const Value& value, Order order, const std::array<Source, 2>& tables);

  /// Once all operands are there, gives each its shape and strides.
  Result<FusedCall> finish();

 private:
  void spell_out_packs(PlacedTensor& placed);
  int spent_value_under(const FusedCall::Operand& result) const;

  const Run& run_;
  FusedCall call_;
  Space space_;
  AxisRoles roles_ = {};
  std::vector<PlacedTensor> placed_;
  int64_t table_columns_ = 0;
};

}  // namespace vknorm::plugin
