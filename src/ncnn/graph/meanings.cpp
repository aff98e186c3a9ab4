#include "ncnn/graph/meanings.h"

#include <numeric>

#include <expression.h>

#include "ncnn/graph/boxes.h"
#include "ncnn/graph/elementwise.h"

namespace vknorm::plugin {
namespace {

constexpr int kMaxBlobRank = 4;

/// The ids under which Reshape, Squeeze and MemoryData have something for each axis of a blob of this rank.
std::vector<int> axis_ids(int rank) {
  std::vector<int> ids = {2, 11, 1, 0};
  if (rank < kMaxBlobRank) ids.erase(ids.begin() + 1);
  return {ids.end() - rank, ids.end()};
}

/// An expression may also take sizes from the other inputs.
Result<Dims> apply_reshape(const Attributes& attributes, std::span<const BlobShape> inputs) {
  const BlobShape& from = inputs[0];
  const Dims sizes = from.sizes();
  std::vector<int> wanted;
  if (const std::string expression = attributes.text(6); !expression.empty()) {
    std::vector<ncnn::Mat> blobs;
    for (const BlobShape& input : inputs) {
      ncnn::Mat& blob = blobs.emplace_back();
      std::tie(blob.dims, blob.c, blob.d, blob.h, blob.w) =
          std::tuple(input.dims, input.c, input.d, input.h, input.w);
      blob.elempack = 1;
    }
    if (ncnn::count_expression_blobs(expression) > std::ssize(blobs) ||
        ncnn::eval_list_expression(expression, blobs, wanted) != 0 || wanted.size() > kMaxBlobRank)
      wanted = {};
    std::ranges::reverse(wanted);
  } else {
    constexpr int kUnset = -233;
    int rank = 0;
    for (const int id : {0, 1, 2, 11}) {
      if (attributes.whole(id, kUnset) == kUnset) break;
      ++rank;
    }
    for (const int id : axis_ids(rank)) wanted.push_back(attributes.whole(id));
  }

  // 0 keeps the size of that name, and -1 takes what remains.
  Dims result;
  for (const int id : axis_ids(static_cast<int>(wanted.size()))) {
    const int size = wanted[static_cast<size_t>(result.rank())];
    const int64_t former = id == 0 ? from.w : (id == 1 ? from.h : (id == 2 ? from.c : from.d));
    result.push_back(size == 0 ? former : (size == -1 ? 1 : std::max(size, 0)));
  }
  const auto open = std::ranges::find(wanted, -1);
  if (open != wanted.end() && element_count(result) > 0)
    result[static_cast<int>(open - wanted.begin())] = element_count(sizes) / element_count(result);
  if (result.rank() > 0 && element_count(result) == element_count(sizes)) return result;
  return unsupported("a Reshape does not fit a blob of ", to_string(sizes));
}

Result<Dims> apply_expand_dims(const Attributes& attributes, const Dims& sizes) {
  const std::span<const int> axes = attributes.list(3);
  const int rank = sizes.rank() + static_cast<int>(axes.size());
  Dims result;
  int taken = 0;
  for (int axis = 0; axis < rank && rank <= kMaxBlobRank; ++axis) {
    const bool is_new = std::ranges::count(axes, axis) + std::ranges::count(axes, axis - rank) > 0;
    result.push_back(is_new ? 1 : sizes[taken++]);
  }
  if (taken == sizes.rank()) return result;
  return unsupported("an ExpandDims does not fit a blob of ", to_string(sizes));
}

Dims apply_squeeze(const Attributes& attributes, const Dims& sizes) {
  const std::span<const int> axes = attributes.list(3);
  const int rank = sizes.rank();
  Dims result;
  for (int axis = 0; const int id : axis_ids(rank)) {
    const bool is_named = axes.empty()
                              ? attributes.whole(id) != 0
                              : std::ranges::count(axes, axis) + std::ranges::count(axes, axis - rank) > 0;
    if (!is_named || sizes[axis] != 1) result.push_back(sizes[axis]);
    ++axis;
  }
  return result.rank() == 0 ? Dims{1} : result;
}

Result<Dims> apply_tile(const Node& tile, const Dims& sizes) {
  VKNORM_LET(repeats, repeats_of(tile, sizes.rank()));
  Dims result = with_rank(sizes, repeats.rank());
  for (int axis = 0; axis < result.rank(); ++axis) result[axis] *= repeats[axis];
  return result;
}

Result<Dims> apply_concat(const Node& concat, std::span<const BlobShape> inputs) {
  VKNORM_LET(parts, places_of_inputs(concat, inputs));
  Dims result = parts.back().sizes;
  for (int axis = 0; axis < result.rank(); ++axis) result[axis] += parts.back().start[axis];
  return result;
}

}  // namespace

BinaryOp binary_op_of(const Node& node) {
  const int op = node.type == kOpaque ? -1 : node.attributes.whole(0);
  const bool is_eltwise_of_two = node.type == type::Eltwise && node.layer->bottoms.size() == 2;
  if (is_eltwise_of_two && op == 0) return BinaryOp::multiply;
  if (is_eltwise_of_two && op == 1 && node.attributes.list(1).empty()) return BinaryOp::add;
  const bool is_known = node.type == type::BinaryOp && op >= 0 && op < static_cast<int>(BinaryOp::other);
  return is_known ? static_cast<BinaryOp>(op) : BinaryOp::other;
}

std::optional<float> scalar_of(const Node& node) {
  if (node.type != type::BinaryOp || node.attributes.whole(1) == 0) return std::nullopt;
  return node.attributes.real(2);
}

bool is_exponential(const Node& node) {
  constexpr int kExp = 7;
  const Attributes& given = node.attributes;
  if (node.type == type::UnaryOp) return given.whole(0) == kExp;
  return node.type == type::Exp && given.real(0, -1) == -1 && given.real(1, 1) == 1 && given.real(2) == 0;
}

bool is_no_op(const Node& node) {
  return node.type == type::Noop || (node.type == type::Dropout && node.attributes.real(0, 1) == 1);
}

bool is_reshape(const Node& node) {
  if (is_no_op(node)) return true;
  return node.type == type::Reshape || node.type == type::Squeeze || node.type == type::Flatten ||
         (node.type == type::ExpandDims && !node.attributes.list(3).empty());
}

bool is_light(const Node& node) {
  if (is_view(node) || has_formula(node)) return true;
  if (node.type == type::Crop) return has_starts_and_ends(node);
  if (node.type == type::Padding) return pads_images(node);
  constexpr std::array kOthers = {type::Concat, type::GLU, type::RotaryEmbed, type::Slice, type::Tile};
  return std::ranges::count(kOthers, node.type) != 0;
}

Result<Dims> reshaped(const Node& view, const Dims& sizes) {
  if (is_no_op(view)) return sizes;
  if (view.type == type::Flatten) return Dims{element_count(sizes)};
  if (view.type == type::Reshape)
    return apply_reshape(view.attributes, std::array{BlobShape::on_gpu(sizes, DType::f32)});
  if (view.type == type::ExpandDims) return apply_expand_dims(view.attributes, sizes);
  if (view.type == type::Squeeze) return apply_squeeze(view.attributes, sizes);
  Dims result;
  for (const int axis : permuted_axes(view, sizes.rank())) result.push_back(sizes[axis]);
  if (result.rank() > 0) return result;
  return unsupported("a Permute does not fit a blob of ", to_string(sizes));
}

// Its parameter counts the permutations in lexicographic order.
std::vector<int> permuted_axes(const Node& permute, int rank) {
  std::vector<int> axes(static_cast<size_t>(rank));
  std::iota(axes.begin(), axes.end(), 0);
  for (int order_type = permute.attributes.whole(0); order_type != 0; --order_type) {
    if (!std::ranges::next_permutation(axes).found) return {};
  }
  return axes;
}

// It changed in 2026, and a build from source has no release to tell by, so the CPU layer is asked.
bool rotary_halves_have_own_columns() {
  static const bool answer = [] {
    const std::unique_ptr<ncnn::Layer> layer(ncnn::create_layer_naive(type::RotaryEmbed));
    std::array<float, 2> second_only = {0, 1};
    const ncnn::Mat blob(2, 1, 1, second_only.data());
    std::vector<ncnn::Mat> result(1);
    ncnn::Option opt;
    opt.num_threads = 1;
    return layer->load_param(ncnn::ParamDict()) == 0 &&
           layer->forward({blob, blob, blob}, result, opt) == 0 && result[0][1] == 1;
  }();
  return answer;
}

Dims sizes_of_memory_data(const Node& node) {
  int rank = 0;
  for (int axes = 1; const int id : {0, 1, 2, 11}) {
    if (node.attributes.whole(id) != 0) rank = axes;
    ++axes;
  }
  Dims sizes;
  for (const int id : axis_ids(rank)) sizes.push_back(std::max(node.attributes.whole(id), 0));
  return element_count(sizes) > 0 && element_count(sizes) <= INT32_MAX ? sizes : Dims();
}

// Unlike NumPy, ncnn adds the axes at the end, except to a vector that is not as long as the first axis.
Dims expanded(const Dims& sizes, const Dims& other) {
  Dims result = sizes;
  while (result.rank() < other.rank()) result.push_back(1);
  if (sizes.rank() == 1 && sizes[0] != other[0]) std::swap(result[0], result[result.rank() - 1]);
  return result;
}

Result<Dims> broadcast(const Node& binary, const Dims& first, const Dims& second) {
  if (binary.type == type::Eltwise && first != second)
    return unsupported("an Eltwise has blobs of ", to_string(first), " and ", to_string(second));
  Dims result = expanded(first, second);
  const Dims other = expanded(second, first);
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != result[axis])
      return unsupported("blobs of ", to_string(first), " and ", to_string(second), " do not broadcast");
  }
  return result;
}

std::optional<AxisSet> reduced_axes(const Node& reduction, int rank) {
  AxisSet named = reduction.attributes.whole(1, 1) != 0 || rank == 1 ? all_axes(rank) : 0;
  for (const int axis : reduction.attributes.list(3)) {
    if (axis < -rank || axis >= rank) return std::nullopt;
    named |= 1U << (axis + rank) % rank;
  }
  return named;
}

Dims reduced_sizes(const Node& reduction, const Dims& sizes, AxisSet axes) {
  const bool keeps_axes = reduction.attributes.whole(4) != 0;
  Dims result;
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    if (keeps_axes || !has_axis(axes, axis)) result.push_back(has_axis(axes, axis) ? 1 : sizes[axis]);
  }
  return result.rank() == 0 ? Dims{1} : result;
}

Result<Dims> result_sizes(const Node& node, std::span<const BlobShape> inputs, int top) {
  if (node.type == type::MemoryData) return sizes_of_memory_data(node);
  const Dims sizes = inputs[0].sizes();
  if (node.type == type::Reshape) return apply_reshape(node.attributes, inputs);
  if (is_view(node)) return reshaped(node, sizes);
  if (node.type == type::Concat) return apply_concat(node, inputs);
  if (node.type == type::Tile) return apply_tile(node, sizes);
  if (node.type == type::Padding) return padded_sizes(node, sizes);
  for (size_t other = 2; node.type == type::Eltwise && other < inputs.size(); ++other)
    VKNORM_TRY(broadcast(node, sizes, inputs[other].sizes()).status());
  if (inputs.size() == 2 || node.type == type::Eltwise) return broadcast(node, sizes, inputs[1].sizes());
  if (node.type == type::MVN && sizes.rank() < 3) return Dims{1, inputs[0].h, inputs[0].w};
  if (node.type != type::Reduction) {
    VKNORM_LET(box, box_of(node, sizes, top));
    return box.sizes;
  }
  const AxisSet axes = reduced_axes(node, sizes.rank()).value_or(0);
  if (axes == 0) return unsupported("a Reduction does not fit a blob of ", to_string(sizes));
  return reduced_sizes(node, sizes, axes);
}

Dims sizes_along(const Dims& sizes, AxisSet axes) {
  Dims result = sizes;
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    if (!has_axis(axes, axis)) result[axis] = 1;
  }
  return result;
}

}  // namespace vknorm::plugin
