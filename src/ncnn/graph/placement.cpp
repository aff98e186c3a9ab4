// Which of the layers that ncnn runs on the CPU move to the GPU.
#include "ncnn/graph/meanings.h"
#include "ncnn/layers/matrix_product.h"

namespace vknorm::plugin {
namespace {

bool is_on_cpu(const Node& node) {
  return !node.layer->support_vulkan && !node.is_moved() && node.layer->typeindex != type::Input;
}

/// Whether stock ncnn uploads this blob before anything computes with it, and so rounds it to the net's type.
bool is_uploaded(const Graph& graph, int blob) {
  const std::vector<int>& readers = graph.edges[blob].readers;
  return !readers.empty() && std::ranges::all_of(readers, [&](int index) {
    const Node& reader = graph.nodes[index];
    return reader.layer->support_vulkan || (is_reshape(reader) && is_uploaded(graph, reader.top()));
  });
}

/// Why the layer cannot run on the GPU, whatever reads its result, or null.
const char* obstacle_in_layer(const Graph& graph, const Node& node) {
  if (node.type == type::MVN && node.attributes.whole(0) == 0) return "it only removes the mean";
  const bool is_product = node.type == type::MatMul && MatrixProduct::kExists;
  if (!is_norm_layer(node.type) && !is_product && (!is_light(node) || node.layer->tops.size() > 1))
    return "it runs on the CPU";
  if (!is_norm_layer(node.type) && !is_reshape(node) && (node.layer->featmask & ~1) != 0)
    return "it has a feature mask";
  // Between two layers on the CPU a blob stays in fp32. It may hold token ids, which 16 bits would round.
  for (const int blob : node.layer->bottoms) {
    const Node* producer = graph.producer(blob);
    if (producer != nullptr && is_on_cpu(*producer)) return "its input comes from a layer on the CPU";
  }
  return nullptr;
}

/// Why its result cannot be a blob on the GPU in the net's type, or null.
const char* obstacle_in_readers(const Graph& graph, const Node& node) {
  // A norm's result fits 16 bits.
  if (!is_norm_layer(node.type) && !is_reshape(node) && !is_uploaded(graph, node.top()))
    return "its result stays in fp32";
  for (const int index : graph.edges[node.top()].readers) {
    if (!graph.nodes[index].is_moved() && !graph.nodes[index].can_be_replaced())
      return "its result goes to a layer on the CPU, or to the program's own";
  }
  return nullptr;
}

}  // namespace

void choose_moved_layers(Graph& graph) {
  const auto check = [&](Node& node) {
    if (!node.is_moved() || !node.is_free()) return;
    const char* reason = obstacle_in_layer(graph, node);
    // A product is enough work to be worth computing on the GPU in fp32, and downloading.
    const bool is_product = node.type == type::MatMul;
    node.is_wide = reason == nullptr && is_product && obstacle_in_readers(graph, node) != nullptr;
    if (reason == nullptr && !is_product) reason = obstacle_in_readers(graph, node);
    if (reason != nullptr && is_norm_layer(node.type)) graph.leave(node, reason);
    if (reason != nullptr) node.type = kOpaque;
  };
  // In both directions, since one that stays holds its neighbours back.
  std::for_each(graph.nodes.begin(), graph.nodes.end(), check);
  std::for_each(graph.nodes.rbegin(), graph.nodes.rend(), check);
}

}  // namespace vknorm::plugin
