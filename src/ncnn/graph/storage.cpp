// The type and the packing in which each blob is stored, where those are not the net's usual ones.
//
// A sum of squares overflows 16 bits long before the values do, and its reciprocal underflows them. So where
// a Reduction or a global Pooling leads to more arithmetic, it is *wide*: it runs in fp32. So are the blobs
// that light layers compute from its result alone, and the one that they compute for it to read. A chain that
// is not recognized as a norm is then right all the same.
#include "ncnn/graph/elementwise.h"
#include "ncnn/graph/meanings.h"

namespace vknorm::plugin {
namespace {

bool is_statistic(const Node& node) {
  return node.type == type::Reduction || (node.type == type::Pooling && node.attributes.whole(4) != 0);
}

bool only_moves(const Node& node) {
  return node.type == type::Split || (is_light(node) && (is_reshape(node) || !has_formula(node)));
}

/// The layers of a recognized chain need no wide blobs, since they are one call.
bool may_be_wide(const Node& node) {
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

/// Returns whether its reader can take that.
bool widen(Graph& graph, int blob) {
  Edge& edge = graph.edges[blob];
  if (edge.kept || edge.readers.size() != 1 || graph.is_constant(blob)) return false;
  const Node& reader = graph.nodes[edge.readers[0]];
  // Stock ncnn passes a product on in fp32 to another MatMul. After a Reshape, it may go to the program.
  const bool can_take_it =
      graph.producer(blob)->type == type::MatMul
          ? reader.type == type::MatMul || has_formula(reader)
          : (reader.is_wide && is_statistic(reader)) || reader.type == type::Split || is_light(reader);
  return edge.is_wide = may_be_wide(reader) && can_take_it;
}

/// Widens the blobs between a statistic and the arithmetic before it, such as a square or an exponential. A
/// residual sum is left alone: it is no larger than its terms, and all later layers would read it in fp32.
bool widen_input(Graph& graph, int blob) {
  const Node* producer = graph.producer(blob);
  if (producer == nullptr || !may_be_wide(*producer) || graph.edges[blob].kept ||
      graph.edges[blob].readers.size() != 1)
    return false;
  if (!only_moves(*producer))
    return has_formula(*producer) && binary_op_of(*producer) != BinaryOp::add && widen(graph, blob);
  return widen_input(graph, producer->bottom()) && widen(graph, blob);
}

bool is_read_unpacked(const Graph& graph, const Edge& edge) {
  if (edge.kept || edge.readers.size() != 1) return false;
  const Node& reader = graph.nodes[edge.readers[0]];
  const bool refuses_packs = reader.layer->support_vulkan && !reader.layer->support_vulkan_packing;
  return reader.type == type::MatMul || (refuses_packs && !reader.is_in_chain);
}

}  // namespace

void choose_storage(Graph& graph) {
  const std::vector<bool> leads_to_arithmetic = blobs_that_lead_to_arithmetic(graph);
  for (Node& node : graph.nodes) {
    if (!is_statistic(node)) continue;
    node.is_wide = may_be_wide(node) && node.layer->support_vulkan && leads_to_arithmetic[node.top()];
    if (node.is_wide) widen_input(graph, node.bottom());
  }
  for (const Node& node : graph.nodes) {
    const auto is_wide = [&](int blob) { return graph.edges[blob].is_wide; };
    const auto adds_no_rounding = [&](int blob) { return is_wide(blob) || graph.is_constant(blob); };
    const std::vector<int>& bottoms = node.layer->bottoms;
    if (!node.is_wide &&
        !(std::ranges::any_of(bottoms, is_wide) && std::ranges::all_of(bottoms, adds_no_rounding)))
      continue;
    for (const int top : node.layer->tops) widen(graph, top);
  }
  for (Edge& edge : graph.edges) edge.is_unpacked = is_read_unpacked(graph, edge);
}

}  // namespace vknorm::plugin
