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

Result<Norm> describe_own(const Graph& graph, const Core& core, const Dims& sizes) {
  const NormLayer& layer = *NormLayer::from(graph.nodes[core.nodes[0]].layer);
  const BlobShape shape = BlobShape::on_gpu(sizes, DType::f32);
  Operands unused;
  VKNORM_TRY(layer.describe(shape, unused));
  Norm norm = {layer.operation(), all_axes(sizes.rank())};
  if (layer.normalizes_rows()) {
    norm.reduced &= ~all_axes(sizes.rank() - layer.row_axes(shape));
  } else if (!layer.is_one_channel(shape)) {
    norm.reduced &= ~(norm.channels = kFirstAxis);
  }
  const Dims weight_sizes = sizes_along(sizes, layer.normalizes_rows() ? norm.reduced : norm.channels);
  if (core.affine_steps >= 1) norm.weight = {&layer.weights(), 0, weight_sizes};
  if (core.affine_steps == 2) norm.bias = {&layer.weights(), 1, weight_sizes};
  return norm;
}

Result<Norm> describe_normalize(const Graph& graph, const Core& core, const Dims& sizes) {
  const Node& node = graph.nodes[core.nodes[0]];
  const AxisSet channel = channel_axis(sizes);
  Norm norm = {{.op = Op::l2norm}, node.attributes.whole(4, 1) != 0 ? channel : 0};
  if (node.attributes.whole(0) != 0) norm.reduced |= all_axes(sizes.rank()) & ~channel;
  // Caffe's form, PyTorch's, and TensorFlow's, which floors the sum of squares.
  const int form = node.attributes.whole(9);
  const float eps = node.attributes.real(2, 1e-4F);
  norm.operation.eps_mode = form == 0 ? EpsMode::inside : EpsMode::floor;
  norm.operation.eps = form == 0 || form == 1 ? eps : std::sqrt(eps);

  const Weights& scales = node.tap->weights();
  const Dims scale_sizes = sizes_along(sizes, node.attributes.whole(1) != 0 ? 0 : channel);
  if (scales.host().empty() || scales.host()[0].w < element_count(scale_sizes))
    return invalid("it has fewer scales than the blob has channels");
  if (element_count(scale_sizes) == 1) {
    norm.gain = scales.host()[0][0];
  } else {
    norm.weight = {&scales, 0, scale_sizes};
  }
  return norm;
}

Result<Norm> describe_softmax(const Graph& graph, const Core& core, const Dims& sizes) {
  const int axis = graph.nodes[core.nodes[0]].attributes.whole(0);
  const int rank = sizes.rank();
  if (rank > 1 && (axis < -rank || axis >= rank)) return invalid("the blob has no axis ", axis);
  return Norm{{.op = Op::softmax}, rank == 1 ? kFirstAxis : 1U << (axis + rank) % rank};
}

Result<Norm> describe_mvn(const Graph& graph, const Core& core, const Dims& sizes) {
  const Attributes& attributes = graph.nodes[core.nodes[0]].attributes;
  Norm norm = {{.eps = attributes.real(2, 1e-4F), .eps_mode = EpsMode::outside}, all_axes(sizes.rank())};
  if (attributes.whole(1) == 0) norm.reduced &= ~channel_axis(sizes);
  if (sizes.rank() < 3) norm.result = {1, sizes.rank() == 2 ? sizes[0] : 1, sizes[sizes.rank() - 1]};
  prefer_channels(norm, sizes.rank());
  return norm;
}

struct NormType {
  const char* name;
  int type;
  Op op;
  decltype(Core::describe) describe;
  /// Why a layer with these parameters is no norm, or null.
  const char* (*objection)(const Attributes&) = nullptr;
};

constexpr auto kNormTypes = std::to_array<NormType>({
    {"LayerNorm", type::LayerNorm, Op::layernorm, describe_own},
    {"RMSNorm", type::RMSNorm, Op::rmsnorm, describe_own},
    {"GroupNorm", type::GroupNorm, Op::groupnorm, describe_own},
    {"InstanceNorm", type::InstanceNorm, Op::instancenorm, describe_own},
    {"Softmax", type::Softmax, Op::softmax, describe_softmax},
    {"Normalize", type::Normalize, Op::l2norm, describe_normalize,
     [](const Attributes& given) {
       return given.whole(0) == 0 && given.whole(4, 1) == 0 ? "it normalizes over no axis" : nullptr;
     }},
    {"MVN", type::MVN, Op::layernorm, describe_mvn,
     [](const Attributes& given) { return given.whole(0) == 0 ? "it only removes the mean" : nullptr; }},
});

const char* reason_to_leave(const Node& node, const NormType& kind, const Disabled& disabled) {
  const bool is_ours = NormLayer::from(node.layer) != nullptr;
  if (disabled.contains(kind.name)) return "it is turned off";
  if (node.type == kOpaque) {
    if (!is_ours && !is_stock(*node.layer)) return "it is the program's own layer";
    return node.layer->support_vulkan ? "its blobs or parameters are not known" : "it runs on the CPU";
  }
  if (kind.describe == describe_own && !is_ours) return "it is ncnn's own layer";
  return kind.objection != nullptr ? kind.objection(node.attributes) : nullptr;
}

}  // namespace

void prefer_channels(Norm& norm, int rank) {
  if (norm.operation.op != Op::layernorm || rank < 3 || norm.reduced != (all_axes(rank) & ~kFirstAxis))
    return;
  norm.operation.op = Op::instancenorm;
  norm.channels = kFirstAxis;
}

std::vector<Core> find_norm_layers(Graph& graph, const Disabled& disabled, std::vector<LeftNorm>& left) {
  std::vector<Core> cores;
  for (Node& node : graph.nodes) {
    const auto kind = std::ranges::find(kNormTypes, node.layer->typeindex, &NormType::type);
    if (kind == kNormTypes.end()) continue;
    if (const char* reason = reason_to_leave(node, *kind, disabled)) {
      left.push_back({node.index, kind->name, reason});
      continue;
    }
    const NormLayer* ours = NormLayer::from(node.layer);
    const int affine_steps = ours != nullptr ? ours->weight_vectors() : 0;
    cores.push_back({kind->name, kind->op, affine_steps, kind->describe, {node.index}, {node.bottom()}});
    node.owner = node.index;
  }
  return cores;
}

bool is_norm_layer_name(std::string_view name) {
  return std::ranges::count(kNormTypes, name, &NormType::name) != 0;
}

}  // namespace vknorm::plugin
