#include "ncnn/fusion/run.h"

#include <map>

namespace vknorm::plugin {

std::optional<int> infer_shapes(Run& run, DType net_type) {
  for (int index = 0; index < std::ssize(run); ++index) {
    const Node* node = run[index].node;
    if (node == nullptr) continue;
    std::vector<BlobShape> shapes;
    // A result has the type of its first input that is no constant. A moved layer's would come from the host.
    DType type = net_type;
    bool has_type = node->is_moved();
    for (const int input : run[index].used_inputs()) {
      shapes.push_back(run[input].shape);
      if (run[input].constant < 0 && !std::exchange(has_type, true)) type = run[input].shape.type;
    }
    const Result<BlobShape> shape = result_shape(*node, shapes, type);
    if (!shape.ok()) return index;
    run[index].shape = *shape;
  }
  return std::nullopt;
}

std::optional<int> input_of_norm(const Graph& graph, const Core& core, const Run& run, int result) {
  const auto is_in_core = [&](const Node* node) {
    return node != nullptr && std::ranges::binary_search(core.nodes, node->index);
  };
  std::set<int> entered;
  for (std::set<int> waiting = {result}; !waiting.empty();) {
    const Value& value = run[waiting.extract(--waiting.end()).value()];
    for (size_t position = 0; const int blob : value.node->layer->bottoms) {
      const int input = value.inputs[position++];
      const Node* producer = graph.producer(graph.source_of(blob));
      if (graph.is_constant(blob) && core.nodes.size() > 1) {
        if (run[input].constant < 0) return std::nullopt;
      } else if (is_in_core(producer)) {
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
    std::array<int, 3> inputs = {};
    for (size_t position = 0; const int blob : node.layer->bottoms) {
      const auto [known, is_new] = values.try_emplace(graph.source_of(blob), static_cast<int>(run.size()));
      const Edge& edge = graph.edges[blob];
      if (is_new && (edge.sizes.rank() == 0 || (edge.constant >= 0 && graph.weights_of(blob).host().empty())))
        return {};
      if (is_new) run.push_back({.shape = BlobShape::on_gpu(edge.sizes, type), .constant = edge.constant});
      inputs[position++] = known->second;
    }
    if (node.type == type::Split) {
      run[inputs[0]].is_held |= std::ranges::count(region.before, &node) != 0;
    } else {
      values[node.top()] = static_cast<int>(run.size());
      run.push_back({.node = &node, .inputs = inputs});
    }
  }
  return run;
}

}  // namespace vknorm::plugin
