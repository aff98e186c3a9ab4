// From numberings of a Space to the shapes and strides of a call's tensors.
#pragma once

#include "ncnn/fusion/program_writer.h"
#include "ncnn/fusion/space.h"

namespace vknorm::plugin {

/// In the order in which a call has its axes.
enum AxisRole { kRow, kChannel, kReduced };

/// For each role, a numbering of its axes that ignores all others.
using AxisRoles = std::array<Space::Numbering, 3>;

AxisRole role_of(const Space& space, const AxisRoles& roles, size_t axis);

/// An operand whose tensor has no shape and strides yet.
struct PlacedTensor {
  FusedCall::Operand* operand;
  Space::Numbering slice;   ///< Which slice of its layout an element is in,
  Space::Numbering within;  ///< and where.
  Layout layout;
  int64_t batch_stride;
  Space::Numbering order;  ///< Which of the blob's elements it is, in row-major order.
};

/// An axis of the space, joined with slower ones that continue it in every tensor.
struct CallAxis {
  size_t fastest;
  int64_t size;
  AxisRole role;
};

/// As few as the tensors allow, but one at least for each role that the operator has.
std::vector<CallAxis> call_axes(const Space& space, const AxisRoles& roles,
                                std::span<const PlacedTensor> tensors, bool has_channels);

/// Gives the tensor these axes. It fails if they cut its packs unevenly.
Status take_strides(const Space& space, const PlacedTensor& placed, std::span<const CallAxis> axes);

}  // namespace vknorm::plugin
