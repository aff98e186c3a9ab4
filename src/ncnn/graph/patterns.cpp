#include <bitset>
#include <numeric>

#include "ncnn/graph/graph.h"

namespace vknorm::plugin {
namespace {

using namespace ncnn::LayerType;  // NOLINT(google-build-using-namespace)
using Nodes = std::vector<Node*>;

/// Where each axis of a Permute's result comes from, slowest first; empty if it has no meaning for `dims`.
/// Its parameter counts the permutations in lexicographic order.
std::vector<int> axes_of(const Node& permute, int dims) {
  std::vector<int> axes(static_cast<size_t>(dims));
  std::iota(axes.begin(), axes.end(), 0);
  for (int order_type = permute.attributes->get(0, 0); order_type != 0; --order_type) {
    if (!std::ranges::next_permutation(axes).found) return {};
  }
  return axes;
}

bool moves_channels_last_and_back(const Node& first, const Node& second, int dims) {
  const std::vector<int> there = axes_of(first, dims);
  std::vector<int> back = axes_of(second, dims);
  if (there.empty() || back.empty() || there.back() != 0) return false;
  for (int& axis : back) axis = there[axis];
  return std::ranges::is_sorted(back);
}

bool over_channels(const Nodes& nodes, Call& call) {
  const int hinted_dims = nodes[0]->layer->bottom_shapes[0].dims;
  std::bitset<5> suits;
  for (int dims = 2; dims <= 4; ++dims) {
    suits[dims] =
        (hinted_dims == 0 || hinted_dims == dims) && moves_channels_last_and_back(*nodes[0], *nodes[1], dims);
  }
  call.params.over_channels = true;
  // Another affine_size would make the norm take in more axes than the channels.
  call.conditions.emplace_back([suits, size = call.norm->size()](const BlobShape& input) {
    return suits[input.dims] && input.outermost() == size;
  });
  return call.norm->normalizes_rows() && suits.any();
}

bool activate(const Nodes& nodes, Call& call) {
  if (call.params.activation != Activation::none) return false;
  const int type = nodes[0]->layer->typeindex;
  const ncnn::ParamDict& attributes = *nodes[0]->attributes;
  if (type == Swish) call.params.activation = Activation::silu;
  if (type == GELU)
    call.params.activation = attributes.get(0, 0) != 0 ? Activation::gelu_tanh : Activation::gelu;
  if (type == ReLU && attributes.get(0, 0.0F) == 0) call.params.activation = Activation::relu;
  return call.params.activation != Activation::none;
}

bool add(const Nodes& nodes, Call& call) {
  const ncnn::Layer& layer = *nodes[0]->layer;
  if (nodes[0]->attributes->get(0, 0) != 0 || layer.bottoms.size() != 2 || !call.reads.empty()) return false;
  call.reads.emplace_back(&Operands::residual, layer.bottoms[1]);
  const BlobShape first_hint(layer.bottom_shapes[0]);
  const BlobShape second_hint(layer.bottom_shapes[1]);
  return first_hint.dims == 0 || second_hint.dims == 0 || first_hint.same_sizes(second_hint);
}

}  // namespace

std::vector<Pattern> patterns() {
  return {
      {"Permute+", "+Permute", {Permute}, {Permute}, over_channels},
      {"", "+Swish", {}, {Swish}, activate},
      {"", "+GELU", {}, {GELU}, activate},
      {"", "+ReLU", {}, {ReLU}, activate},
      {"Add+Split+", "", {BinaryOp, Split}, {}, add},
      {"Add+", "", {BinaryOp}, {}, add},
  };
}

}  // namespace vknorm::plugin
