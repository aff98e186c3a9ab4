#include "ncnn/deferring/install.h"

#include "ncnn/deferring/hidden_layer.h"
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
  if (!ledger->regions.empty()) wire(net, *ledger);
  // Some programs find the output through the last layer.
  take_identity(*ledger, *ledger->graph.nodes.back().layer);
  make_hidden(*ledger);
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
