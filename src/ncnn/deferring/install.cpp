#include "ncnn/deferring/install.h"

#include "ncnn/deferring/deferring_layer.h"
#include "ncnn/graph/elementwise.h"
#include "ncnn/layers/norm_layer.h"

namespace vknorm::plugin {
namespace {

bool reads_wide_blob(const Graph& graph, const Node& node) {
  return std::ranges::any_of(node.layer->bottoms, [&](int blob) { return graph.edges[blob].is_wide; });
}

/// A layer on its own stays ncnn's, unless that would run it on the CPU, in several dispatches, or in 16 bits
/// where it has a wide blob.
bool needs_region_alone(const Graph& graph, const Node& node) {
  const Edge& result = graph.edges[node.top()];
  return is_slow_in_ncnn(node) || result.is_wide || result.is_unpacked || reads_wide_blob(graph, node);
}

/// Whether the call of a region can read this part of a Slice straight from the Slice's input.
bool is_readable_part(const Graph& graph, int blob, const Disabled& disabled) {
  const Node* producer = graph.producer(blob);
  return producer != nullptr && producer->type == type::Slice && producer->is_free() &&
         !graph.edges[blob].kept && !disabled.contains("Slice+") && !disabled.contains("Run");
}

void find_runs(Ledger& ledger, const Disabled& disabled) {
  Graph& graph = ledger.graph;
  for (auto last = graph.nodes.rbegin(); last != graph.nodes.rend(); ++last) {
    Region region = disabled.contains("Run") ? Region() : grow_run(graph, *last, disabled);
    const bool is_left_over = region.nodes.empty() && last->is_free() && is_light(*last);
    const auto is_part = [&](int blob) { return is_readable_part(graph, blob, disabled); };
    const auto goes_to_region = [&](int blob) {
      const std::vector<int>& readers = graph.edges[blob].readers;
      return is_part(blob) && readers.size() == 1 && ledger.regions.contains(graph.nodes[readers[0]].owner);
    };
    const bool shares_work = std::ranges::any_of(last->layer->bottoms, is_part) ||
                             std::ranges::any_of(last->layer->tops, goes_to_region);
    // No run ends at a Slice, or at a layer that is turned off. Such a layer still needs a region of its own
    // if it has moved from the CPU, if its input is in fp32, or if other regions are to read its parts.
    if (is_left_over &&
        (last->is_moved() || reads_wide_blob(graph, *last) || (shares_work && last->type == type::Slice)))
      region.nodes = {last->owner = last->index};
    if (region.working_layers(graph) > 1 ||
        (!region.nodes.empty() && (shares_work || needs_region_alone(graph, *last))))
      ledger.regions.try_emplace(last->index, graph, std::move(region));
  }
}

void find_regions(Ledger& ledger, const Disabled& disabled) {
  Graph& graph = ledger.graph;
  std::map<int, Core> cores;  // By their last layers, since an earlier norm has the first pick of neighbours.
  const auto add = [&](std::vector<Core> found) {
    for (Core& core : found) {
      const int last = core.nodes.back();
      cores.emplace(last, std::move(core));
    }
  };
  add(find_chains(graph, disabled));
  choose_moved_layers(graph);
  choose_storage(graph);
  add(find_norm_layers(graph));
  for (auto& [last, core] : cores) {
    Node& norm = graph.nodes[last];
    Region region = grow(graph, std::move(core), disabled);
    NormLayer* ours = NormLayer::from(norm.layer);
    if (ours != nullptr) ours->bottom_shapes.clear();  // Or it would compile a pipeline for its hint.
    ledger.regions.try_emplace(norm.index, graph, std::move(region));
  }
  find_runs(ledger, disabled);
  for (Node& node : graph.nodes) {
    if (!ledger.regions.contains(node.owner)) node.owner = -1;
  }
}

/// Whether ncnn's layers will come to read this constant, as they do the copies of one that is shared.
bool is_shared(const Graph& graph, int blob) {
  return std::ranges::any_of(graph.edges[blob].readers, [&](int index) {
    const Node& reader = graph.nodes[index];
    return reader.type == type::Split || (is_reshape(reader) && is_shared(graph, reader.top()));
  });
}

/// `is_fused` says that a call is expected to do the layer's work.
void replace_layer(ncnn::Net& net, Ledger& ledger, int index, bool is_fused) {
  Node& node = ledger.graph.nodes[index];
  if (ledger.originals[index]) return;
  const Elementwise* elementwise = find_elementwise(node.type);
  const bool has_weights = node.type == type::MemoryData || node.type == type::Normalize ||
                           (elementwise != nullptr && elementwise->has_weights);
  const bool will_run = !is_fused || (node.type == type::MemoryData && is_shared(ledger.graph, node.top()));
  Original::Options options = {
      .is_lazy = !will_run && node.layer->support_vulkan && GpuLayer::from(node.layer) == nullptr,
      .is_wide = node.is_wide};
  if (is_fused && has_weights)
    options.shared_weights = [&node](HostBlobs loaded) {
      return weights_for_formula(node, std::move(loaded));
    };
  ledger.originals[index] = std::make_unique<Original>(node.layer, std::move(options));
  node.weights = &ledger.originals[index]->weights();
  net.mutable_layers()[index] = new DeferringLayer(ledger, node);
  // A layer would take the strides of its hints for granted, and those of fp32 blobs differ.
  if (node.is_wide) node.layer->bottom_shapes = node.layer->top_shapes = {};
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
  const bool has_products = std::ranges::count(graph.nodes, type::MatMul, &Node::type) != 0;
  VKNORM_TRY_NCNN(regions.empty() && !has_products ? 0 : GpuLayer::create_pipeline(opt));
  for (const Node& node : graph.nodes) {
    const bool transposes = node.type == type::MatMul && node.attributes.whole(0) != 0;
    if (node.type == type::MatMul && backend()) products_.try_emplace(transposes, *this, transposes, opt);
  }
  for (auto& [owner, decisions] : regions) decisions.reset(backend(), storage_type(opt));
  return 0;
}

int Ledger::destroy_pipeline(const ncnn::Option& opt) {
  for (auto& [owner, decisions] : regions) decisions.reset(nullptr, storage_type(opt));
  products_.clear();
  return GpuLayer::destroy_pipeline(opt);
}

void install(ncnn::Net& net, Graph graph, const Disabled& disabled, const Registration& registration) {
  auto ledger = std::make_unique<Ledger>(std::move(graph), registration);
  find_regions(*ledger, disabled);
  std::vector<const Node*> members;
  for (const Node& node : ledger->graph.nodes) {
    const bool is_wide = node.is_wide || reads_wide_blob(ledger->graph, node);
    if (node.owner >= 0 || node.type == type::MatMul || is_wide) members.push_back(&node);
  }
  if (members.empty() && ledger->graph.left.empty()) return;
  for (const Node* node : members) replace_layer(net, *ledger, node->index, /*is_fused=*/node->owner >= 0);
  for (const Node* node : members) {
    if (node->owner >= 0) replace_producers(net, *ledger, *node);
  }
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
      const Region& region = decisions.region();
      // One of ncnn's four norms is no fusion by itself.
      const bool is_plain = NormLayer::from(ledger->graph.nodes[owner].layer) != nullptr &&
                            !ledger->graph.nodes[owner].is_moved();
      if (region.working_layers(ledger->graph) > 1 || (region.core && !is_plain))
        (region.core ? result.fusions : result.runs).push_back(decisions.report());
    }
    for (const Node& node : ledger->graph.nodes) {
      layers[node.index] = node.type == kOpaque ? nullptr : node.layer;
      if (!node.is_moved()) continue;
      if (ledger->originals[node.index]->has_run_on_cpu) {
        result.on_cpu.push_back(node.index);
      } else if (!node.is_in_chain && !is_norm_layer(node.type)) {
        result.moved_to_gpu.push_back(node.index);
      }
    }
  }
  for (int index = 0; index < std::ssize(layers); ++index) {
    const ncnn::Layer& in_net = *net.layers()[index];
    if (net.opt.use_vulkan_compute && !in_net.support_vulkan && in_net.typeindex != type::Input)
      result.on_cpu.push_back(index);
    const NormLayer* norm = layers[index] != nullptr ? NormLayer::from(layers[index]) : nullptr;
    if (norm != nullptr && !norm->reason_for_leaving().empty())
      result.left.push_back({index, name_of_type(norm->typeindex), norm->reason_for_leaving()});
  }
  std::ranges::sort(result.left, {}, &LeftNorm::layer);
  std::ranges::sort(result.on_cpu);
  return result;
}

}  // namespace vknorm::plugin
