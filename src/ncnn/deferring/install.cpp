#include "ncnn/deferring/install.h"

#include "ncnn/deferring/deferring_layer.h"
#include "ncnn/layers/norm_layer.h"

namespace vknorm::plugin {
namespace {

void find_regions(Ledger& ledger, const Disabled& disabled) {
  Graph& graph = ledger.graph;
  std::vector<Core> cores = find_chains(graph, disabled);
  choose_moved_layers(graph);
  std::ranges::move(find_norm_layers(graph), std::back_inserter(cores));
  std::ranges::sort(cores, {}, [](const Core& core) { return core.nodes.back(); });
  for (Core& core : cores) {
    Node& norm = graph.nodes[core.nodes.back()];
    Region region = grow(graph, std::move(core), disabled);
    NormLayer* ours = NormLayer::from(norm.layer);
    if (ours != nullptr && region.nodes.size() == 1) continue;  // It runs by itself.
    if (ours != nullptr) ours->bottom_shapes.clear();  // Or it would compile a pipeline for its hint.
    ledger.regions.try_emplace(norm.index, graph, std::move(region));
  }
  for (Node& node : graph.nodes) {
    if (node.is_moved() && node.is_free())
      ledger.regions.try_emplace(node.owner = node.index, graph, Region{.nodes = {node.index}});
    if (!ledger.regions.contains(node.owner)) node.owner = -1;
  }
}

/// `is_fused` says that a call is expected to do the layer's work.
void replace_layer(ncnn::Net& net, Ledger& ledger, int index, bool is_fused) {
  Node& node = ledger.graph.nodes[index];
  if (ledger.originals[index]) return;
  const bool has_weights =
      node.type == type::MemoryData || node.type == type::Scale || node.type == type::Normalize;
  const Original::Options options = {.is_lazy = is_fused && GpuLayer::from(node.layer) == nullptr,
                                     .shares_weights = is_fused && has_weights};
  ledger.originals[index] = std::make_unique<Original>(node.layer, options);
  node.weights = &ledger.originals[index]->weights();
  net.mutable_layers()[index] = new DeferringLayer(ledger, node);
}

/// The layers that make a region's constants, and the Splits through which a chain's input comes. A chain
/// knows that input by its memory, of which ncnn's own Split makes copies in a batch.
void replace_producers(ncnn::Net& net, Ledger& ledger, const Node& node) {
  const Graph& graph = ledger.graph;
  for (const int blob : node.layer->bottoms) {
    const Node* producer = graph.producer(blob);
    if (producer == nullptr || ledger.originals[producer->index]) continue;
    if (!graph.is_constant(blob) &&
        !(producer->type == type::Split && (node.is_in_chain || node.type == type::Split)))
      continue;
    replace_layer(net, ledger, producer->index, /*is_fused=*/true);
    replace_producers(net, ledger, *producer);
  }
}

/// Only a deferring layer can take a moved layer's result from the GPU, or wait for a sum until its norm
/// runs.
void replace_readers(ncnn::Net& net, Ledger& ledger, const Node& node) {
  for (const int top : node.layer->tops) {
    for (const int index : ledger.graph.edges[top].readers) {
      const Node& reader = ledger.graph.nodes[index];
      const bool gains = node.is_moved() || (node.type == type::Split && reader.layer->bottoms.size() > 1);
      if (gains && reader.can_be_replaced()) replace_layer(net, ledger, index, /*is_fused=*/false);
    }
  }
}

}  // namespace

const Ledger* Ledger::of(const ncnn::Net& net) {
  ncnn::Layer* last = net.layers().empty() ? nullptr : net.layers().back();
  return last != nullptr && last->typeindex == kAppendedType ? static_cast<Ledger*>(GpuLayer::from(last))
                                                             : nullptr;
}

// As the last layer, it comes after all have loaded their weights.
int Ledger::create_pipeline(const ncnn::Option& opt) {
  VKNORM_TRY_NCNN(regions.empty() ? 0 : GpuLayer::create_pipeline(opt));
  for (auto& [owner, decisions] : regions) decisions.reset(backend(), storage_type(opt));
  return 0;
}

int Ledger::destroy_pipeline(const ncnn::Option& opt) {
  for (auto& [owner, decisions] : regions) decisions.reset(nullptr, storage_type(opt));
  return GpuLayer::destroy_pipeline(opt);
}

void install(ncnn::Net& net, Graph graph, const Disabled& disabled, const Registration& registration) {
  auto ledger = std::make_unique<Ledger>(std::move(graph), registration);
  find_regions(*ledger, disabled);
  if (ledger->regions.empty() && ledger->graph.left.empty()) return;
  std::vector<const Node*> members;
  for (const Node& node : ledger->graph.nodes) {
    if (node.owner >= 0) members.push_back(&node);
  }
  for (const Node* node : members) replace_layer(net, *ledger, node->index, /*is_fused=*/true);
  for (const Node* node : members) replace_producers(net, *ledger, *node);
  for (const Node* node : members) replace_readers(net, *ledger, *node);
  // Some programs find the output through the last layer.
  take_identity(*ledger, *ledger->graph.nodes.back().layer);
  ledger->type = "vknorm";
  ledger->typeindex = kAppendedType;
  ledger->featmask = 0;
  ledger->vkdev = net.vulkan_device();
  net.mutable_layers().push_back(ledger.release());
}

Report report_on(const ncnn::Net& net) {
  Report result;
  std::vector<ncnn::Layer*> layers = net.layers();
  if (const Ledger* ledger = Ledger::of(net)) {
    result.left = ledger->graph.left;
    for (const auto& [owner, decisions] : ledger->regions) {
      if (decisions.region().core) result.fusions.push_back(decisions.report());
    }
    for (const Node& node : ledger->graph.nodes) {
      layers[node.index] = node.type == kOpaque ? nullptr : node.layer;
      if (node.is_moved() && is_reshape(node)) result.moved_to_gpu.push_back(node.index);
    }
  }
  for (int index = 0; index < std::ssize(layers); ++index) {
    const NormLayer* norm = layers[index] != nullptr ? NormLayer::from(layers[index]) : nullptr;
    if (norm != nullptr && !norm->reason_for_leaving().empty())
      result.left.push_back({index, name_of_type(norm->typeindex), norm->reason_for_leaving()});
  }
  std::ranges::stable_sort(result.left, {}, &LeftNorm::layer);
  return result;
}

}  // namespace vknorm::plugin
