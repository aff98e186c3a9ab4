// Net runs whichever layer a blob names as its producer. So a fusion is one more layer at the end of the net,
// which becomes the producer of its results; the layers in it stay as they are, and load their weights in
// turn.
//
// In light mode a layer uses up its bottoms. One that must leave a blob for later therefore reads a hidden
// twin of it, whose producer uses up the blob, and has the blob among its tops to put it back.
#include "ncnn/fusion/fuse.h"

#include "ncnn/fusion/fused_layer.h"
#include "ncnn/graph/stand_ins.h"
#include "ncnn/layers/norm_layer.h"

namespace vknorm::plugin {
namespace {

/// Passes its first bottom on.
struct Handover : ncnn::Layer {
  Handover() {
    take_any_gpu_blob(*this);
    one_blob_only = false;
    type = "Handover";
  }

  using ncnn::Layer::forward;
  int forward(const std::vector<ncnn::Mat>& inputs, std::vector<ncnn::Mat>& outputs,
              const ncnn::Option& /*opt*/) const override {
    outputs[0] = inputs[0];
    return 0;
  }
  int forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs,
              ncnn::VkCompute& /*cmd*/, const ncnn::Option& /*opt*/) const override {
    outputs[0] = inputs[0];
    return 0;
  }
};

/// Computes blobs inside a fusion, for a program that extracts one.
struct Inspection : Handover {
  int forward(const std::vector<ncnn::Mat>& inputs, std::vector<ncnn::Mat>& outputs,
              const ncnn::Option& opt) const override {
    return Replay(*graph, reads, inputs, opt).deliver(tops, outputs);
  }
  int forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override {
    ncnn::Option sparing = opt;
    sparing.lightmode = false;
    return Replay(*graph, reads, inputs, sparing, cmd).deliver(tops, outputs);
  }
  using Handover::forward;

  const Graph* graph = nullptr;
  std::vector<int> reads;  ///< The blobs whose twins are its bottoms.
};

/// Never runs. It holds what belongs to the net as a whole.
struct Ledger : ncnn::Layer {
  static void* mark() {
    static char address;
    return &address;
  }

  Ledger() { userdata = mark(); }

  std::shared_ptr<const Graph> graph;
  std::vector<LeftNorm> left;
  std::vector<ncnn::Blob> former_blobs;  ///< Net::input_names() and output_names() point into these.
};

void add_once(std::vector<int>& list, int value) {
  if (std::ranges::count(list, value) == 0) list.push_back(value);
}

/// The net owns `layer` from here on.
void append(ncnn::Net& net, ncnn::Layer* layer) {
  layer->typeindex = kAppendedType;
  net.mutable_layers().push_back(layer);
}

class Rewiring {
 public:
  Rewiring(ncnn::Net& net, const std::shared_ptr<Graph>& graph, const Region& region)
      : net_(net), graph_(graph), region_(region), nodes_(region.nodes()) {}

  void run(const Registration& registration) {
    tap_constants();
    const int result = region_.output(*graph_, region_.after.size());
    if (!region_.sums.empty()) split_tops_ = graph_->producer(region_.sums[0])->layer->tops;
    std::vector<int> reads;
    for (const int index : nodes_) {
      for (const int bottom : graph_->nodes[index].layer->bottoms) {
        if (!is_inside(bottom) && !graph_->is_constant(bottom)) add_once(reads, bottom);
      }
    }

    // A fusion that runs for the sake of its sum leaves the net as the Split would have: with the Split's
    // tops, with what later layers read, and with whatever the program has fed in the place of the result.
    std::vector<int> waiting;
    if (!split_tops_.empty()) gather_reads(result, waiting);
    std::vector<int> writes = split_tops_;
    for (const int blob : waiting) add_once(writes, blob);
    writes.push_back(result);
    auto* fused = new FusedLayer(graph_, region_, reads, writes, registration);
    for (const int blob : reads)
      fused->bottoms.push_back(std::ranges::count(waiting, blob) != 0 ? twin_of(blob) : blob);
    fused->tops = writes;
    if (!split_tops_.empty()) {
      waiting.insert(waiting.begin(), fused->tops.back() = add_blob(result));
      append_producer(new Handover, waiting, {result});
    }
    for (const int blob : split_tops_)
      net_.mutable_blobs()[blob].producer = static_cast<int>(net_.layers().size());
    net_.mutable_blobs()[fused->tops.back()].producer = static_cast<int>(net_.layers().size());
    append(net_, fused);

    for (const int index : nodes_) {
      const Node& node = graph_->nodes[index];
      if (node.top() != result && node.layer->tops != split_tops_) allow_extraction(node);
      if (NormLayer* norm = NormLayer::from(node.layer)) norm->supersede();
    }
  }

 private:
  void tap_constants() {
    for (const int index : nodes_) {
      Node& node = graph_->nodes[index];
      if (node.type == type::Normalize || node.type == type::Scale) tap_weights(net_, node);
      for (const int bottom : node.layer->bottoms) {
        if (graph_->is_constant(bottom)) tap_weights(net_, graph_->nodes[graph_->edges[bottom].constant]);
      }
    }
  }

  bool is_inside(int blob) const { return std::ranges::binary_search(nodes_, graph_->edges[blob].producer); }

  /// Adds the blobs that `blob` is computed from, as far back as the net holds them.
  void gather_reads(int blob, std::vector<int>& reads) const {
    std::set<int> waiting = {graph_->edges[blob].producer};
    while (!waiting.empty()) {
      for (const int bottom : graph_->nodes[waiting.extract(--waiting.end()).value()].layer->bottoms) {
        if (is_inside(bottom) && std::ranges::count(split_tops_, bottom) == 0) {
          waiting.insert(graph_->edges[bottom].producer);
        } else if (!graph_->is_constant(bottom)) {
          add_once(reads, bottom);
        }
      }
    }
  }

  int add_blob(int like) {
    ncnn::Blob blob;
    blob.name = "fused " + graph_->name_of(like);
    blob.consumer = static_cast<int>(net_.layers().size());
    net_.mutable_blobs().push_back(blob);
    return static_cast<int>(net_.blobs().size()) - 1;
  }

  void append_producer(ncnn::Layer* layer, const std::vector<int>& bottoms, const std::vector<int>& tops) {
    layer->name = graph_->name_of(tops[0]);
    layer->bottoms = bottoms;
    layer->tops = tops;
    for (const int top : tops) net_.mutable_blobs()[top].producer = static_cast<int>(net_.layers().size());
    append(net_, layer);
  }

  int twin_of(int blob) {
    const auto [twin, is_new] = twins_.try_emplace(blob);
    if (is_new) append_producer(new Handover, {blob}, {twin->second = add_blob(blob)});
    return twin->second;
  }

  void allow_extraction(const Node& node) {
    auto* inspection = new Inspection;
    inspection->graph = graph_.get();
    inspection->featmask = node.layer->featmask;
    gather_reads(node.top(), inspection->reads);
    // Asking for the sum runs the fusion, which would use up the twins that were made before.
    std::partition(inspection->reads.begin(), inspection->reads.end(),
                   [&](int blob) { return is_inside(blob); });
    std::vector<int> twins;
    for (const int blob : inspection->reads) twins.push_back(twin_of(blob));
    append_producer(inspection, twins, node.layer->tops);
    inspection->tops.insert(inspection->tops.end(), inspection->reads.begin(), inspection->reads.end());
  }

  ncnn::Net& net_;
  const std::shared_ptr<Graph>& graph_;
  const Region& region_;
  std::vector<int> nodes_;
  std::vector<int> split_tops_;  ///< Of the Split that passes a sum on.
  std::map<int, int> twins_;
};

}  // namespace

void fuse(ncnn::Net& net, Graph lifted, const Disabled& disabled, const Registration& registration,
          bool released) {
  const auto graph = std::make_shared<Graph>(std::move(lifted));
  auto ledger = std::make_unique<Ledger>();
  std::vector<Core> cores = find_norm_layers(*graph, disabled, ledger->left);
  if (!released) std::ranges::move(find_chains(*graph, disabled, ledger->left), std::back_inserter(cores));
  std::ranges::sort(cores, {}, [](const Core& core) { return core.nodes.back(); });
  std::ranges::sort(ledger->left, {}, &LeftNorm::layer);

  std::vector<Region> regions;
  for (Core& core : cores) {
    Region region = grow(*graph, std::move(core), disabled);
    if (released) keep_to_released_patterns(*graph, region);
    const bool runs_by_itself = NormLayer::from(graph->nodes[region.core.nodes[0]].layer) != nullptr;
    if (!runs_by_itself || !region.before.empty() || !region.after.empty())
      regions.push_back(std::move(region));
  }
  if (regions.empty() && (released || (ledger->left.empty() && graph->moved.empty()))) return;

  ledger->graph = graph;
  ledger->former_blobs = std::exchange(net.mutable_blobs(), std::vector(net.blobs()));
  append(net, ledger.release());
  for (const Region& region : regions) Rewiring(net, graph, region).run(registration);
}

Report report_on(const ncnn::Net& net) {
  Report result;
  for (ncnn::Layer* layer : net.layers()) {
    if (layer == nullptr) continue;
    if (const FusedLayer* fused = FusedLayer::from(layer)) result.fusions.push_back(fused->outcome());
    if (layer->userdata != Ledger::mark()) continue;
    result.left = static_cast<const Ledger*>(layer)->left;
    result.moved_to_gpu = static_cast<const Ledger*>(layer)->graph->moved;
  }
  return result;
}

}  // namespace vknorm::plugin
