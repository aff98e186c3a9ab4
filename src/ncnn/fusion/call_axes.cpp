#include "ncnn/fusion/call_axes.h"

#include <numeric>

namespace vknorm::plugin {

AxisRole role_of(const Space& space, const AxisRoles& roles, size_t axis) {
  if (space.stride(roles[kReduced], axis) != 0) return kReduced;
  return space.stride(roles[kChannel], axis) != 0 ? kChannel : kRow;
}

std::vector<CallAxis> call_axes(const Space& space, const AxisRoles& roles,
                                std::span<const PlacedTensor> tensors, bool has_channels) {
  const auto role = [&](size_t axis) { return role_of(space, roles, axis); };
  std::vector<size_t> order(space.axis_count() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::sort(
      order, {}, [&](size_t axis) { return std::pair(role(axis), -space.stride(roles[role(axis)], axis)); });
  const auto continues = [&](size_t slower, size_t faster) {
    const auto is_even = [&](Space::Numbering numbering) {
      return space.stride(numbering, slower) == space.stride(numbering, faster) * space.size(faster);
    };
    return std::ranges::all_of(
        tensors, [&](const PlacedTensor& placed) { return is_even(placed.slice) && is_even(placed.within); });
  };
  std::array<std::vector<CallAxis>, 3> by_role;
  for (const size_t axis : order) {
    if (space.size(axis) == 1) continue;
    std::vector<CallAxis>& axes = by_role[role(axis)];
    if (axes.empty() || !continues(axes.back().fastest, axis)) axes.push_back({axis, 1, role(axis)});
    axes.back().fastest = axis;
    axes.back().size *= space.size(axis);
  }
  auto& [rows, channels, reduced] = by_role;
  if (space.size(0) > 1 || rows.empty()) rows.insert(rows.begin(), {0, space.size(0), kRow});
  if (has_channels && channels.empty()) channels.push_back({0, 1, kChannel});
  if (reduced.empty()) reduced.push_back({0, 1, kReduced});
  rows.insert(rows.end(), channels.begin(), channels.end());
  rows.insert(rows.end(), reduced.begin(), reduced.end());
  return rows;
}

Status take_strides(const Space& space, const PlacedTensor& placed, std::span<const CallAxis> axes) {
  Tensor& tensor = placed.operand->tensor;
  const Layout& layout = placed.layout;
  if (std::ssize(axes) > kMaxRank) return unsupported("its blobs have too many axes between them");
  const auto cuts_packs = [] { return unsupported("its blobs cut across each other's packs of 4"); };
  if (space.offset(placed.slice) % layout.pack != 0) return cuts_packs();
  tensor.offset +=
      space.offset(placed.slice) / layout.pack * layout.stride + space.offset(placed.within) * layout.pack;
  tensor.shape = tensor.strides = {};
  for (const auto& [fastest, size, role] : axes) {
    const int64_t slices = space.stride(placed.slice, fastest);
    int64_t stride =
        slices / layout.pack * layout.stride + space.stride(placed.within, fastest) * layout.pack;
    if (fastest == 0 && role == kRow) stride = placed.batch_stride;
    if (slices % layout.pack != 0 && layout.pack % (slices * size) == 0) {
      stride = slices;
    } else if (slices % layout.pack != 0) {
      if (slices != 1 || size % layout.pack != 0) return cuts_packs();
      tensor.packed_axis = tensor.shape.rank();
      stride = layout.stride;
    }
    tensor.shape.push_back(size);
    tensor.strides.push_back(stride);
  }
  return {};
}

}  // namespace vknorm::plugin
