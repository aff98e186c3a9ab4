#include "layer/operators.h"

namespace vknorm {

Layer make_layer(const Operation& operation) {
  const NormParams norm{operation.eps, operation.weight_offset, operation.activation,
                        operation.batch_invariant};
  const RowNormParams rows{norm, operation.axis, operation.over_channels, operation.rotate};
  const InstanceNormParams channels{norm, operation.channels_last};
  switch (operation.op) {
    case Op::layernorm:
      return LayerNorm(rows);
    case Op::rmsnorm:
      return RMSNorm(rows);
    case Op::groupnorm:
      return GroupNorm({channels, operation.groups, operation.uneven_groups});
    case Op::instancenorm:
      return InstanceNorm(channels);
    case Op::fwht:
      break;
  }
  return FWHT({operation.scale, operation.order, operation.block, operation.inverse});
}

}  // namespace vknorm
