#include "ncnn/graph/boxes.h"

namespace vknorm::plugin {
namespace {

/// ncnn's mark for a size or a bound that is left open.
constexpr int kOpen = -233;

enum PaddingParameter { kTop, kBottom, kLeft, kRight, kFill, kFillValue, kChannelValues, kFront, kBehind };

Box whole(const Dims& sizes) {
  Box box = {sizes, sizes};
  for (int axis = 0; axis < sizes.rank(); ++axis) box.start[axis] = 0;
  return box;
}

Result<int> axis_among(int axis, int rank) {
  if (axis < -rank || axis >= rank) return unsupported("a blob of ", rank, " axes has no axis ", axis);
  return (axis + rank) % rank;
}

Status narrow(Box& box, int axis, int64_t start, int64_t end) {
  if (start < 0 || end <= start || end > box.sizes[axis] || box.start[axis] != 0)
    return unsupported("a blob of ", to_string(box.sizes), " has no part from ", start, " to ", end);
  box.start[axis] = start;
  box.sizes[axis] = end - start;
  return {};
}

Status apply_crop(const Attributes& given, const Dims& sizes, Box& box) {
  const std::span<const int> starts = given.list(9);
  const std::span<const int> axes = given.list(11);
  if (axes.empty() && std::ssize(starts) != sizes.rank()) return unsupported("a Crop names too few axes");
  for (size_t index = 0; index < starts.size(); ++index) {
    VKNORM_LET(axis, axis_among(axes.empty() ? static_cast<int>(index) : axes[index], sizes.rank()));
    const int64_t size = sizes[axis];
    const int64_t start = starts[index] == kOpen ? 0 : starts[index];
    const int64_t end = given.list(10)[index] == kOpen ? size : given.list(10)[index];
    VKNORM_TRY(
        narrow(box, axis, start < 0 ? size + start : start, std::min(size, end > 0 ? end : size + end)));
  }
  return {};
}

/// A Slice has either the size of each part, or the places between them.
Status apply_slice(const Node& slice, int part, Box& box) {
  VKNORM_LET(axis, axis_among(slice.attributes.whole(1), box.sizes.rank()));
  const std::span<const int> lengths = slice.attributes.list(0);
  const std::span<const int> cuts = slice.attributes.list(2);
  const int64_t parts = std::ssize(slice.layer->tops);
  if (cuts.empty() ? std::ssize(lengths) < parts : std::ssize(cuts) < parts - 1)
    return unsupported("a Slice has too few sizes");
  const int64_t size = box.sizes[axis];
  int64_t start = 0;
  int64_t end = 0;
  for (int index = 0; index <= part; ++index) {
    start = end;
    if (cuts.empty()) {
      end += lengths[index] == kOpen ? (size - start) / (parts - index) : lengths[index];
    } else {
      end = index + 1 == parts ? size : cuts[index] + (cuts[index] < 0 ? size : 0);
    }
  }
  return narrow(box, axis, start, end);
}

Status apply_glu(const Node& glu, int half, Box& box) {
  const int rank = box.sizes.rank();
  VKNORM_LET(axis, axis_among(rank == 1 ? 0 : glu.attributes.whole(0), rank));
  const int64_t size = box.sizes[axis];
  if (size % 2 != 0 || rank > 3) return unsupported("a GLU does not fit a blob of ", to_string(box.sizes));
  return narrow(box, axis, half * size / 2, (half + 1) * size / 2);
}

}  // namespace

bool has_starts_and_ends(const Node& crop) {
  const Attributes& given = crop.attributes;
  const size_t count = given.list(9).size();
  return count > 0 && given.list(10).size() == count && given.text(19).empty() &&
         (given.list(11).empty() || given.list(11).size() == count);
}

Result<Box> box_of(const Node& node, const Dims& sizes, int part) {
  Box box = whole(sizes);
  if (node.type == type::Crop) VKNORM_TRY(apply_crop(node.attributes, sizes, box));
  if (node.type == type::Slice) VKNORM_TRY(apply_slice(node, part, box));
  if (node.type == type::GLU) VKNORM_TRY(apply_glu(node, part, box));
  return box;
}

Result<std::vector<Box>> places_of_inputs(const Node& node, std::span<const BlobShape> inputs) {
  if (node.type == type::Padding) {
    const Dims start = {0, 0, node.attributes.whole(kTop), node.attributes.whole(kLeft)};
    return std::vector{
        Box{Dims(start.end() - inputs[0].dims, static_cast<size_t>(inputs[0].dims)), inputs[0].sizes()}};
  }
  VKNORM_LET(axis, axis_among(node.attributes.whole(0), inputs[0].dims));
  const AxisSet others = ~(1U << axis);
  std::vector<Box> parts;
  for (int64_t start = 0; const BlobShape& input : inputs) {
    if (sizes_along(input.sizes(), others) != sizes_along(inputs[0].sizes(), others))
      return unsupported("a Concat's blobs do not fit each other");
    Box& part = parts.emplace_back(whole(input.sizes()));
    part.start[axis] = std::exchange(start, start + part.sizes[axis]);
  }
  return parts;
}

bool pads_images(const Node& padding) {
  const Attributes& given = padding.attributes;
  const auto [narrowest, widest] =
      std::minmax({given.whole(kTop), given.whole(kBottom), given.whole(kLeft), given.whole(kRight)});
  // One thread writes all the copies of a replicated pixel.
  const int limit = given.whole(kFill) == shader::kReplicated ? 16 : UINT8_MAX;
  return narrowest >= 0 && widest > 0 && widest <= limit &&
         static_cast<unsigned>(given.whole(kFill)) <= shader::kReflected &&
         (given.whole(kChannelValues) | given.whole(kFront) | given.whole(kBehind)) == 0;
}

Dims padded_sizes(const Node& padding, Dims sizes) {
  const Attributes& given = padding.attributes;
  sizes[sizes.rank() - 1] += given.whole(kLeft) + given.whole(kRight);
  if (sizes.rank() > 1) sizes[sizes.rank() - 2] += given.whole(kTop) + given.whole(kBottom);
  return sizes;
}

Result<Borders> borders_of(const Node& padding, const BlobShape& result) {
  const Attributes& given = padding.attributes;
  const auto width = [&](int side) { return static_cast<uint8_t>(given.whole(side)); };
  const int added_rows = width(kTop) + width(kBottom);
  // A vector is one row. A 2-D blob that is packed along h counts as an image of one row for each pack.
  const bool has_single_rows = result.dims == 1 || (result.dims == 2 && result.pack > 1);
  const int64_t pack = result.dims == 1 ? 1 : result.pack;
  const int64_t rows = has_single_rows ? 1 : result.h;
  const auto has_room = [&](int64_t padded, int added) {
    return added == 0 || padded - added >= added + (given.whole(kFill) == shader::kConstantFill ? 0 : 2);
  };
  if (result.dims == 4 || result.n > 1 || !has_room(rows, added_rows) ||
      !has_room(result.w, width(kLeft) + width(kRight)))
    return unsupported("a call cannot fill the borders of a blob of ", to_string(result.sizes()));
  return Borders{.fill = static_cast<uint32_t>(given.whole(kFill)),
                 .constant = given.real(kFillValue),
                 .widths = {width(kTop), width(kBottom), width(kLeft), width(kRight)},
                 .pack = pack,
                 .height = rows - added_rows,
                 .pitch = result.w,
                 .image_stride = result.dims == 3 ? result.channel_stride : rows * result.w * pack};
}

Result<Dims> repeats_of(const Node& tile, int rank) {
  Dims repeats;
  const std::span<const int> listed = tile.attributes.list(2);
  const int axis = tile.attributes.whole(0);
  if (listed.size() > 4 || (listed.empty() && (axis < 0 || axis >= rank)))
    return unsupported("a Tile does not fit a blob of ", rank, " axes");
  for (const int count : listed) repeats.push_back(count);
  repeats = with_rank(repeats, rank);
  if (listed.empty()) repeats[axis] = tile.attributes.whole(1, 1);
  // ncnn does not follow NumPy where a third axis becomes the second of four.
  if (std::ranges::min(repeats) < 1 || (rank == 3 && repeats.rank() == 4))
    return unsupported("a Tile does not fit a blob of ", rank, " axes");
  return repeats;
}

Dims with_rank(const Dims& sizes, int rank) {
  Dims result;
  while (result.rank() + sizes.rank() < rank) result.push_back(1);
  for (const int64_t size : sizes) result.push_back(size);
  return result;
}

}  // namespace vknorm::plugin
