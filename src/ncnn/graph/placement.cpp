// Where each layer runs, and how each blob is stored, where that differs from stock ncnn.
//
// Layers that ncnn runs on the CPU move to the GPU if no result gets coarser for that.
//
// A sum of squares overflows 16 bits long before the values do, and its reciprocal underflows them. So a
// Reduction or a global Pooling that leads to more arithmetic runs in fp32. The blob that light layers
// compute for it to read is fp32 too, and so are those that they compute from its result alone. A chain that
// is not recognized as a norm is then right all the same.
#include "ncnn/graph/elementwise.h"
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

bool is_statistic(const Node& node) {
  return node.type == type::Reduction || (node.type == type::Pooling && node.attributes.whole(4) != 0);
}

bool only_moves(const Node& node) {
  return node.type == type::Split || (is_light(node) && (is_reshape(node) || !has_formula(node)));
}

/// The layers of a recognized chain need no blobs in fp32, since they are one call.
bool may_be_fp32(const Node& node) {
  return node.type != kOpaque && !node.is_in_chain && (node.layer->featmask & ~1) == 0;
}

/// For each blob, whether a light layer or a statistic computes with it, perhaps after it has been moved.
std::vector<bool> blobs_that_lead_to_arithmetic(const Graph& graph) {
  std::vector<bool> leads(graph.edges.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool passes_on =
        std::ranges::any_of(node->layer->tops, [&](int top) -> bool { return leads[top]; });
    if (only_moves(*node) ? !passes_on : !is_light(*node) && !is_statistic(*node)) continue;
    for (const int bottom : node->layer->bottoms) leads[bottom] = true;
  }
  return leads;
}

/// Marks the blob as fp32 if its reader can take that, and returns whether it did.
bool keep_in_fp32(Graph& graph, int blob) {
  if (graph.sole_reader(blob) == nullptr || graph.is_constant(blob)) return false;
  const Node& reader = *graph.sole_reader(blob);
  // Stock ncnn passes a product on in fp32 to another MatMul. After a Reshape, it may go to the app.
  const bool can_take_it =
      graph.producer(blob)->type == type::MatMul
          ? reader.type == type::MatMul || has_formula(reader)
          : (reader.is_fp32 && is_statistic(reader)) || reader.type == type::Split || is_light(reader);
  return graph.edges[blob].is_fp32 = may_be_fp32(reader) && can_take_it;
}

/// Marks the blobs between a statistic and the arithmetic before it, such as a square or an exponential. A
/// residual sum is left alone: it is no larger than its terms, and all later layers would read it in fp32.
bool keep_input_in_fp32(Graph& graph, int blob) {
  const Node* producer = graph.producer(blob);
  if (producer == nullptr || !may_be_fp32(*producer) || graph.sole_reader(blob) == nullptr) return false;
  if (!only_moves(*producer))
    return has_formula(*producer) && binary_op_of(*producer) != BinaryOp::add && keep_in_fp32(graph, blob);
  return keep_input_in_fp32(graph, producer->bottom()) && keep_in_fp32(graph, blob);
}

bool wants_unpacked(const Node* reader) {
  if (reader == nullptr || reader->is_in_chain) return false;
  return reader->type == type::MatMul ||
         (reader->layer->support_vulkan && !reader->layer->support_vulkan_packing);
}

}  // namespace

void choose_moved_layers(Graph& graph) {
  const auto check = [&](Node& node) {
    if (!node.is_moved() || !node.is_unclaimed()) return;
    const char* reason = obstacle_in_layer(graph, node);
    // A product is enough work to be worth computing on the GPU in fp32, and downloading.
    const bool is_product = node.type == type::MatMul;
    node.is_fp32 = reason == nullptr && is_product && obstacle_in_readers(graph, node) != nullptr;
    if (reason == nullptr && !is_product) reason = obstacle_in_readers(graph, node);
    if (reason != nullptr && is_norm_layer(node.type)) graph.leave(node, reason);
    if (reason != nullptr) node.type = kOpaque;
  };
  // In both directions, since one that stays holds its neighbours back.
  std::for_each(graph.nodes.begin(), graph.nodes.end(), check);
  std::for_each(graph.nodes.rbegin(), graph.nodes.rend(), check);
}

void choose_storage(Graph& graph) {
  const std::vector<bool> leads_to_arithmetic = blobs_that_lead_to_arithmetic(graph);
  for (Node& node : graph.nodes) {
    if (!is_statistic(node)) continue;
    node.is_fp32 = may_be_fp32(node) && node.layer->support_vulkan && leads_to_arithmetic[node.top()];
    if (node.is_fp32) keep_input_in_fp32(graph, node.bottom());
  }
  for (const Node& node : graph.nodes) {
    const auto is_fp32 = [&](int blob) { return graph.edges[blob].is_fp32; };
    const auto adds_no_rounding = [&](int blob) { return is_fp32(blob) || graph.is_constant(blob); };
    const std::vector<int>& bottoms = node.layer->bottoms;
    if (!node.is_fp32 &&
        !(std::ranges::any_of(bottoms, is_fp32) && std::ranges::all_of(bottoms, adds_no_rounding)))
      continue;
    for (const int top : node.layer->tops) keep_in_fp32(graph, top);
  }
  for (int blob = 0; Edge & edge : graph.edges) edge.is_unpacked = wants_unpacked(graph.sole_reader(blob++));
}

}  // namespace vknorm::plugin
