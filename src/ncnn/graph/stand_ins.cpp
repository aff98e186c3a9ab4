#include "ncnn/graph/stand_ins.h"

#include "ncnn/graph/meanings.h"
#include "ncnn/layers/unit_axes_layer.h"

namespace vknorm::plugin {
namespace {

bool only_changes_unit_axes(const Node& node) {
  return node.type == type::ExpandDims || node.type == type::Squeeze;
}

// An axis may be added to token ids on their way to a layer on the CPU, and 16 bits would not hold them. So a
// layer moves only if its blob is on the GPU on one side anyway.
bool is_beside_gpu(const Graph& graph, const Node& node) {
  const auto is_on_gpu = [&](int index) {
    return index >= 0 && graph.nodes[index].layer->support_vulkan &&
           graph.nodes[index].layer->typeindex != type::Input;
  };
  return is_on_gpu(graph.edges[node.bottom()].producer) ||
         std::ranges::any_of(graph.edges[node.top()].readers, is_on_gpu);
}

}  // namespace

void move_unit_axes(ncnn::Net& net, Graph& graph, const Disabled& disabled) {
  const auto try_to_move = [&](Node& node) {
    if (!only_changes_unit_axes(node) || node.layer->support_vulkan || !is_reshape(node)) return;
    if (disabled.contains(node.type == type::Squeeze ? "Squeeze" : "ExpandDims") ||
        !is_beside_gpu(graph, node))
      return;
    const auto rule = [node](const Dims& sizes) { return reshaped(node, sizes); };
    node.layer = net.mutable_layers()[node.index] = new UnitAxesLayer(node.layer, net.vulkan_device(), rule);
    graph.moved.push_back(node.index);
  };
  // In both directions, since one that moves brings the GPU to its neighbours.
  std::for_each(graph.nodes.begin(), graph.nodes.end(), try_to_move);
  std::for_each(graph.nodes.rbegin(), graph.nodes.rend(), try_to_move);
  std::ranges::sort(graph.moved);
}

void tap_weights(ncnn::Net& net, Node& node) {
  if (node.tap != nullptr) return;
  auto* tap = new WeightTap(node.layer);
  node.tap = tap;
  node.layer = net.mutable_layers()[node.index] = tap;
}

}  // namespace vknorm::plugin
