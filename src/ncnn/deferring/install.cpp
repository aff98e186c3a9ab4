#include "ncnn/deferring/install.h"

#include "ncnn/deferring/pending_run.h"
#include "ncnn/graph/elementwise.h"
#include "ncnn/layers/norm_layer.h"

namespace vknorm::plugin {
namespace {

/// Takes the place of a layer in its net. It has no bottoms, so that ncnn calls it before computing its
/// inputs, and a PendingRun sees to those.
class DeferringLayer final : public ncnn::Layer {
 public:
  DeferringLayer(NetState& state, const Node& node)
      : state_(state), node_(node), original_(*state.originals[node.index]) {
    take_identity(*this, *node.layer);
    support_vulkan = true;
    bottoms.clear();
    featmask = 0;  // With one it would get a copy of the Extractor's options, and it needs those themselves.
  }

  int load_model(const ncnn::ModelBin& model) override { return original_.load_model(model); }
  int create_pipeline(const ncnn::Option& opt) override { return original_.create_pipeline(opt); }
  int destroy_pipeline(const ncnn::Option& opt) override { return original_.destroy_pipeline(opt); }
  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) override {
    return original_.upload_model(cmd, opt);
  }

  using Layer::forward;
  int forward(const GpuBlobs& /*none*/, GpuBlobs& out, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override {
    Extraction* blobs = Extraction::behind(*state_.graph.net, opt);
    if (blobs == nullptr) return log_status(*this, invalid("it can run only within its net"));
    VKNORM_TRY_NCNN(PendingRun::run_layer({state_, *blobs, cmd}, node_));
    std::ranges::transform(tops, out.begin(), [&](int top) { return blobs->gpu[top]; });
    return 0;
  }

  /// For an app that turns Vulkan off after load_param.
  int forward(const HostBlobs& /*none*/, HostBlobs& out, const ncnn::Option& opt) const override {
    Extraction* blobs = Extraction::behind(*state_.graph.net, opt);
    if (blobs == nullptr) return log_status(*this, invalid("it can run only within its net"));
    constexpr int kAsItIs = 1;
    for (const int blob : node_.layer->bottoms) VKNORM_TRY_NCNN(blobs->extract(blob, ncnn::Mat(), kAsItIs));
    VKNORM_TRY_NCNN(original_.run_on_host(blobs->host, opt));
    std::ranges::transform(tops, out.begin(), [&](int top) { return blobs->host[top]; });
    return 0;
  }

 private:
  NetState& state_;
  const Node& node_;
  Original& original_;
};

bool reads_fp32_blob(const Graph& graph, const Node& node) {
  return std::ranges::any_of(node.layer->bottoms, [&](int blob) { return graph.edges[blob].is_fp32; });
}

/// A layer on its own stays ncnn's, unless that would run it on the CPU, in several dispatches, or in 16 bits
/// where it has a blob in fp32.
bool needs_region_alone(const Graph& graph, const Node& node) {
  const Edge& result = graph.edges[node.top()];
  return is_slow_in_ncnn(node) || result.is_fp32 || result.is_unpacked || reads_fp32_blob(graph, node);
}

/// Whether the call of a region can read this part of a Slice straight from the Slice's input.
bool is_readable_part(const Graph& graph, int blob, const Disabled& disabled) {
  const Node* producer = graph.producer(blob);
  return producer != nullptr && producer->type == type::Slice && producer->is_unclaimed() &&
         !graph.edges[blob].kept && !disabled.contains("Slice+") && !disabled.contains("Run");
}

void find_runs(NetState& state, const Disabled& disabled) {
  Graph& graph = state.graph;
  for (auto last = graph.nodes.rbegin(); last != graph.nodes.rend(); ++last) {
    Region region = disabled.contains("Run") ? Region() : grow_run(graph, *last, disabled);
    const bool is_left_over = region.nodes.empty() && last->is_unclaimed() && is_light(*last);
    const auto is_part = [&](int blob) { return is_readable_part(graph, blob, disabled); };
    const auto goes_to_region = [&](int blob) {
      return is_part(blob) && graph.sole_reader(blob) &&
             state.regions.contains(graph.sole_reader(blob)->region);
    };
    const bool shares_work = std::ranges::any_of(last->layer->bottoms, is_part) ||
                             std::ranges::any_of(last->layer->tops, goes_to_region);
    // No run ends at a Slice, or at a layer that is turned off. Such a layer still needs a region of its own
    // if it has moved from the CPU, if its input is in fp32, or if other regions are to read its parts.
    if (is_left_over &&
        (last->is_moved() || reads_fp32_blob(graph, *last) || (shares_work && last->type == type::Slice)))
      region.nodes = {last->region = last->index};
    if (region.working_layers(graph) > 1 ||
        (!region.nodes.empty() && (shares_work || needs_region_alone(graph, *last))))
      state.regions.try_emplace(last->index, graph, std::move(region));
  }
}

void find_regions(NetState& state, const Disabled& disabled) {
  Graph& graph = state.graph;
  Matches matches = find_chains(graph, disabled);
  choose_moved_layers(graph);
  choose_storage(graph);
  matches.merge(find_norm_layers(graph));
  // An earlier norm has the first pick of neighbours.
  for (const auto& [last, match] : matches) {
    NormLayer* ours = NormLayer::from(graph.nodes[last].layer);
    if (ours != nullptr) ours->bottom_shapes.clear();  // Or it would compile a pipeline for its hint.
    state.regions.try_emplace(last, graph, grow(graph, match, disabled));
  }
  find_runs(state, disabled);
  for (Node& node : graph.nodes) {
    if (!state.regions.contains(node.region)) node.region = -1;
  }
}

/// `is_fused` says that a call is expected to do the layer's work.
void replace_layer(ncnn::Net& net, NetState& state, int index, bool is_fused) {
  Node& node = state.graph.nodes[index];
  if (state.originals[index]) return;
  const Elementwise* elementwise = find_elementwise(node.type);
  const bool has_weights = node.type == type::MemoryData || node.type == type::Normalize ||
                           (elementwise != nullptr && elementwise->has_weights);
  // The copies that a Split makes of a constant go into the Extractor, so its MemoryData has to run.
  const auto is_split = [&](int reader) { return state.graph.nodes[reader].type == type::Split; };
  const bool will_run = !is_fused || (node.type == type::MemoryData &&
                                      std::ranges::any_of(state.graph.edges[node.top()].readers, is_split));
  Original::Options options = {
      .is_lazy = !will_run && node.layer->support_vulkan && GpuLayer::from(node.layer) == nullptr,
      .is_fp32 = node.is_fp32};
  if (is_fused && has_weights) options.shared_weights = std::bind_front(weights_for_formula, std::cref(node));
  state.originals[index] = std::make_unique<Original>(node.layer, std::move(options));
  node.weights = &state.originals[index]->weights();
  net.mutable_layers()[index] = new DeferringLayer(state, node);
  // A layer would compile the strides of its hints into its pipeline, and those of fp32 blobs differ.
  if (node.is_fp32) node.layer->bottom_shapes = node.layer->top_shapes = {};
}

/// Replaces the layers that make a region's constants, and the Splits through which a chain's input comes. A
/// chain tells that its entries are one blob by their shared memory, and ncnn's own Split would copy a batch.
void replace_producers(ncnn::Net& net, NetState& state, const Node& node) {
  const Graph& graph = state.graph;
  for (const int blob : node.layer->bottoms) {
    const Node* producer = graph.producer(blob);
    if (producer == nullptr || state.originals[producer->index]) continue;
    if (!graph.is_constant(blob) &&
        !(producer->type == type::Split && (node.is_in_chain || node.type == type::Split)))
      continue;
    replace_layer(net, state, producer->index, /*is_fused=*/true);
    replace_producers(net, state, *producer);
  }
}

/// Replaces the readers that must be deferring layers: to take a moved layer's result from the GPU, to let a
/// sum wait for its norm's call, or to say that they need only a blob's sizes.
void replace_readers(ncnn::Net& net, NetState& state, const Node& node) {
  for (const int top : node.layer->tops) {
    for (const int index : state.graph.edges[top].readers) {
      const Node& reader = state.graph.nodes[index];
      const bool gains = node.is_moved() || (node.type == type::Split && reader.layer->bottoms.size() > 1);
      if (gains && reader.can_be_replaced()) replace_layer(net, state, index, /*is_fused=*/false);
    }
  }
}

}  // namespace

const NetState* NetState::of(const ncnn::Net& net) {
  ncnn::Layer* last = net.layers().empty() ? nullptr : net.layers().back();
  const bool is_ours = last != nullptr && last->typeindex == kAppendedType;
  return is_ours ? static_cast<NetState*>(GpuLayer::from(last)) : nullptr;
}

// As this is the last layer, all others have loaded their weights by now.
int NetState::create_pipeline(const ncnn::Option& opt) {
  const bool has_products = std::ranges::count(graph.nodes, type::MatMul, &Node::type) != 0;
  VKNORM_TRY_NCNN(regions.empty() && !has_products ? 0 : GpuLayer::create_pipeline(opt));
  for (const Node& node : graph.nodes) {
    const bool transposes = node.type == type::MatMul && node.attributes.whole(0) != 0;
    if (node.type == type::MatMul && backend()) products_.try_emplace(transposes, *this, transposes, opt);
  }
  for (auto& [id, decisions] : regions) decisions.reset(backend(), storage_type(opt));
  return 0;
}

int NetState::destroy_pipeline(const ncnn::Option& opt) {
  for (auto& [id, decisions] : regions) decisions.reset(nullptr, storage_type(opt));
  products_.clear();
  return GpuLayer::destroy_pipeline(opt);
}

void install(ncnn::Net& net, Graph graph, const Disabled& disabled, const Registration& registration) {
  auto state = std::make_unique<NetState>(std::move(graph), registration);
  find_regions(*state, disabled);
  std::vector<const Node*> members;
  for (const Node& node : state->graph.nodes) {
    const bool is_fp32 = node.is_fp32 || reads_fp32_blob(state->graph, node);
    if (node.region >= 0 || node.type == type::MatMul || is_fp32) members.push_back(&node);
  }
  if (members.empty() && state->graph.left.empty()) return;
  for (const Node* node : members) replace_layer(net, *state, node->index, /*is_fused=*/node->region >= 0);
  for (const Node* node : members) {
    if (node->region >= 0) replace_producers(net, *state, *node);
  }
  for (const Node* node : members) replace_readers(net, *state, *node);
  // Some apps find the output through the last layer.
  take_identity(*state, *state->graph.nodes.back().layer);
  state->type = "vknorm";
  state->typeindex = kAppendedType;
  state->featmask = 0;
  state->vkdev = net.vulkan_device();
  net.mutable_layers().push_back(state.release());
}

Report report_on(const ncnn::Net& net) {
  Report result;
  std::vector<ncnn::Layer*> layers = net.layers();
  if (const NetState* state = NetState::of(net)) {
    result.left = state->graph.left;
    for (const auto& [id, decisions] : state->regions) {
      const Region& region = decisions.region();
      // One of ncnn's four norms is no fusion by itself.
      const bool is_plain =
          NormLayer::from(state->graph.nodes[id].layer) != nullptr && !state->graph.nodes[id].is_moved();
      if (region.working_layers(state->graph) > 1 || (region.norm && !is_plain))
        (region.norm ? result.fusions : result.runs).push_back(decisions.report());
    }
    for (const Node& node : state->graph.nodes) {
      layers[node.index] = node.type == kOpaque ? nullptr : node.layer;
      if (!node.is_moved()) continue;
      if (state->originals[node.index]->has_run_on_cpu) {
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
