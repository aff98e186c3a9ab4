#include "ncnn/fusion/run.h"

#include <map>

namespace vknorm::plugin {
namespace {

Result<BlobShape> shape_of(const Value& value, const Run& run, DType net_type) {
  std::vector<BlobShape> shapes;
  int64_t batch = 1;
  // A result has the type of its first input that is no constant. A moved layer's has the net's, as an upload
  // would.
  const int mask_of_type = net_type == DType::f16 ? 2 : 4;
  const bool is_masked = !value.node->is_moved() && (value.node->layer->featmask & mask_of_type) != 0;
  DType type = value.is_fp32 || is_masked ? DType::f32 : net_type;
  bool has_type = value.is_fp32 || value.node->is_moved();
  for (const int index : value.used_inputs()) {
    const Value& input = run[index];
    shapes.push_back(input.shape);
    VKNORM_TRY(check_storage(input.shape));
    if (batch > 1 && input.shape.n > 1 && input.shape.n != batch) return invalid("its batches differ");
    if (shapes.size() > 1 && is_reshape(*value.node) && input.shape.n > batch)
      return unsupported("it makes a batch");
    batch = std::max(batch, input.shape.n);
    if (input.constant < 0 && !input.is_fp32 && !std::exchange(has_type, true)) type = input.shape.type;
  }
  VKNORM_LET(sizes, result_sizes(*value.node, shapes, value.top));
  if (element_count(sizes) > INT32_MAX) return unsupported("its result is too large");
  return BlobShape::on_gpu(sizes, type, batch, value.is_unpacked ? BlobShape::kUnpacked : 0);
}

}  // namespace

std::optional<int> infer_shapes(Run& run, DType net_type) {
  for (int index = 0; index < std::ssize(run); ++index) {
    if (run[index].node == nullptr) continue;
    const Result<BlobShape> shape = shape_of(run[index], run, net_type);
    if (!shape.ok()) return index;
    run[index].shape = *shape;
  }
  return std::nullopt;
}

std::optional<int> input_of_norm(const Graph& graph, const Match& match, const Run& run, int result) {
  const auto is_in_norm = [&](const Node* node) {
    return node != nullptr && std::ranges::binary_search(match.nodes, node->index);
  };
  std::set<int> entered;
  for (std::set<int> waiting = {result}; !waiting.empty();) {
    const Value& value = run[waiting.extract(--waiting.end()).value()];
    for (size_t position = 0; const int blob : value.node->layer->bottoms) {
      const int input = value.inputs[position++];
      const Node* producer = graph.producer(graph.source_of(blob));
      if (graph.is_constant(blob) && match.nodes.size() > 1) {
        if (run[input].constant < 0) return std::nullopt;
      } else if (is_in_norm(producer)) {
        if (run[input].node != producer) return std::nullopt;
        waiting.insert(input);
      } else {
        entered.insert(input);
      }
    }
  }
  return entered.size() == 1 ? std::optional(*entered.begin()) : std::nullopt;
}

Run hinted_run(const Graph& graph, const Region& region, DType type) {
  Run run;
  std::map<int, int> values;  // By blob.
  for (const int index : region.nodes) {
    const Node& node = graph.nodes[index];
    std::array<int, kMaxInputs> inputs = {};
    for (size_t position = 0; const int blob : node.layer->bottoms) {
      const auto [known, is_new] = values.try_emplace(graph.source_of(blob), static_cast<int>(run.size()));
      const Edge& edge = graph.edges[blob];
      if (is_new && (edge.sizes.rank() == 0 || (edge.constant >= 0 && graph.weights_of(blob).host().empty())))
        return {};
      if (is_new) {
        run.push_back({.shape = BlobShape::on_gpu(edge.sizes, edge.is_fp32 ? DType::f32 : type),
                       .is_fp32 = edge.is_fp32,
                       .constant = edge.constant,
                       .is_needed_later =
                           graph.source_of(blob) != blob && graph.producer(blob)->region != node.region});
      }
      inputs[position++] = known->second;
    }
    if (node.type == type::Split) {
      run[inputs[0]].is_needed_later |= std::ranges::count(region.before, &node) != 0;
      continue;
    }
    for (int position = 0; const int top : node.layer->tops) {
      values[top] = static_cast<int>(run.size());
      run.push_back({{}, &node, inputs, position++, graph.edges[top].is_unpacked, graph.edges[top].is_fp32});
    }
  }
  return run;
}

}  // namespace vknorm::plugin
