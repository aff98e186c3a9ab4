#include <cmath>

#include "ncnn/graph/norms.h"
#include "ncnn/layers/norm_layer.h"

namespace vknorm::plugin {
namespace {

constexpr AxisSet kFirstAxis = 1;

/// ncnn's channel is the first axis of 3 or 4, and a smaller blob is one channel.
AxisSet channel_axis(const Dims& sizes) {
  return sizes.rank() >= 3 ? kFirstAxis : 0;
}

Result<Norm> describe_own(const Graph& graph, const Match& match, const Dims& sizes) {
  const NormLayer& layer = *NormLayer::from(graph.nodes[match.nodes[0]].layer);
  const BlobShape shape = BlobShape::on_gpu(sizes, DType::f32);
  Operands unused;
  VKNORM_TRY(layer.describe(shape, unused));
  Norm norm = {layer.operation(), all_axes(sizes.rank())};
  if (!layer.normalizes_rows() && !layer.is_one_channel(shape)) norm.channels = kFirstAxis;
  norm.reduced &= ~(layer.normalizes_rows() ? all_axes(sizes.rank() - layer.row_axes(shape)) : norm.channels);
  const Dims weight_sizes = sizes_along(sizes, layer.normalizes_rows() ? norm.reduced : norm.channels);
  if (layer.weight_vectors() >= 1) norm.weight = {&layer.weights(), 0, weight_sizes};
  if (layer.weight_vectors() == 2) norm.bias = {&layer.weights(), 1, weight_sizes};
  return norm;
}

Result<Norm> describe_normalize(const Graph& graph, const Match& match, const Dims& sizes) {
  const Node& node = graph.nodes[match.nodes[0]];
  const AxisSet channel = channel_axis(sizes);
  Norm norm = {{.op = Op::l2norm}, node.attributes.whole(4, 1) != 0 ? channel : 0};
  if (node.attributes.whole(0) != 0) norm.reduced |= all_axes(sizes.rank()) & ~channel;
  // Caffe's form, PyTorch's, and TensorFlow's, which floors the sum of squares.
  const int form = node.attributes.whole(9);
  const float eps = node.attributes.real(2, 1e-4F);
  norm.operation.eps_mode = form == 0 ? EpsMode::inside : EpsMode::floor;
  norm.operation.eps = form == 0 || form == 1 ? eps : std::sqrt(eps);

  const Weights& scales = *node.weights;
  const Dims scale_sizes = sizes_along(sizes, node.attributes.whole(1) != 0 ? 0 : channel);
  if (scales.host().empty() || scales.host()[0].w < element_count(scale_sizes))
    return invalid("it has fewer scales than the blob has channels");
  norm.weight = {&scales, 0, scale_sizes};
  return norm;
}

Result<Norm> describe_softmax(const Graph& graph, const Match& match, const Dims& sizes) {
  const int axis = graph.nodes[match.nodes[0]].attributes.whole(0);
  const int rank = sizes.rank();
  if (rank > 1 && (axis < -rank || axis >= rank)) return invalid("the blob has no axis ", axis);
  return Norm{{.op = Op::softmax}, rank == 1 ? kFirstAxis : 1U << (axis + rank) % rank};
}

Result<Norm> describe_mvn(const Graph& graph, const Match& match, const Dims& sizes) {
  const Attributes& attributes = graph.nodes[match.nodes[0]].attributes;
  Norm norm = {{.eps = attributes.real(2, 1e-4F), .eps_mode = EpsMode::outside}, all_axes(sizes.rank())};
  if (attributes.whole(1) == 0) norm.reduced &= ~channel_axis(sizes);
  prefer_channels(norm, sizes.rank());
  return norm;
}

}  // namespace

void prefer_channels(Norm& norm, int rank) {
  if (norm.operation.op != Op::layernorm || rank < 3 || norm.reduced != (all_axes(rank) & ~kFirstAxis))
    return;
  norm.operation.op = Op::instancenorm;
  norm.channels = kFirstAxis;
}

Matches find_norm_layers(Graph& graph) {
  Matches matches;
  for (Node& node : graph.nodes) {
    if (node.type == type::Normalize && node.attributes.whole(0) == 0 && node.attributes.whole(4, 1) == 0)
      graph.leave(node, "it normalizes over no axis");
    if (!is_norm_layer(node.type)) continue;
    Match& match =
        matches[node.index] = {name_of_type(node.type), describe_own, {node.index}, {node.bottom()}};
    if (node.type == type::Softmax) match.describe = describe_softmax;
    if (node.type == type::Normalize) match.describe = describe_normalize;
    if (node.type == type::MVN) match.describe = describe_mvn;
    node.region = node.index;
  }
  return matches;
}

}  // namespace vknorm::plugin
