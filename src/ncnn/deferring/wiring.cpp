// Which layers defer, and which signals (callers.h) each of them gets among its bottoms.
#include "ncnn/deferring/deferring_layer.h"
#include "ncnn/deferring/hidden_layer.h"
#include "ncnn/deferring/install.h"
#include "ncnn/layers/host_blobs.h"

namespace vknorm::plugin {
namespace {

class Wirer {
 public:
  Wirer(ncnn::Net& net, Ledger& ledger) : net_(net), ledger_(ledger), graph_(ledger.graph) {}

  void run() {
    const int last_blob = static_cast<int>(net_.blobs().size()) - 1;
    ledger_.former_blobs = std::exchange(net_.mutable_blobs(), std::vector(net_.blobs()));
    // `ask` is in the middle, so that a program that extracts all blobs, forwards or backwards, undoes it.
    Callers* callers = &ledger_.callers;
    enter_ = add_signal([=](auto&, const auto& cmd, const auto&) { callers->enter(cmd); });
    ask_ = add_signal([=](auto&, const auto& cmd, const auto&) { callers->set_asking(cmd, true); });
    stop_asking_ = add_signal([=](auto&, const auto& cmd, const auto&) { callers->set_asking(cmd, false); });
    for (const Node& node : graph_.nodes) choose_layers_around(node);
    for (Node& node : graph_.nodes) {
      if (replaced_[node.index]) replace(node);
    }
    // Some programs take the last blob for the output. In light mode the first relay uses that up, and the
    // second puts it back.
    const Node* producer = graph_.producer(last_blob);
    for (int relayed = last_blob, relay = 0; relay < 2; ++relay) {
      relayed = add_relay({relayed});
      net_.layers().back()->support_vulkan =
          producer == nullptr || net_.layers()[producer->index]->support_vulkan;
    }
    net_.layers().back()->tops.push_back(last_blob);
  }

 private:
  /// Returns a new blob that the layer produces. It has the last blob's name, by which Net finds only that
  /// one.
  int add_signal(const HiddenLayer::Action& action) {
    ncnn::Blob blob;
    blob.name = net_.blobs().back().name;
    blob.producer = blob.consumer = static_cast<int>(net_.layers().size());
    net_.mutable_blobs().push_back(blob);
    net_.mutable_layers().push_back(new HiddenLayer(action));
    return static_cast<int>(net_.blobs().size()) - 1;
  }

  int add_relay(const std::vector<int>& bottoms) {
    const int blob = add_signal(nullptr);
    net_.layers().back()->bottoms = bottoms;
    net_.layers().back()->tops = {blob};
    return blob;
  }

  /// For a node in a region: itself, what makes its constants, and those of its readers that must know of it.
  void choose_layers_around(const Node& node) {
    if (node.owner < 0) return;
    replaced_[node.index] = true;
    for (const int blob : node.layer->bottoms) {
      // A chain knows its input by its memory, of which ncnn's Split would make copies in a batch.
      const bool enters_chain = region_of(node).core && region_of(node).core->entries.size() > 1;
      for (const Node* source = graph_.producer(blob); source != nullptr;
           source = graph_.producer(source->bottom())) {
        if (!graph_.is_constant(blob) && !(enters_chain && source->type == type::Split)) break;
        replaced_[source->index] = true;
        makes_constant_[source->index] = makes_constant_[source->index] || graph_.is_constant(blob);
        if (source->type == type::MemoryData) break;
      }
    }
    for (const int index : readers_of(node)) {
      const Node& reader = graph_.nodes[index];
      const bool takes_sum = node.type == type::Split && reader.type != kOpaque;
      if (takes_sum || (node.is_moved() && !reader.is_foreign && reader.layer->support_vulkan))
        replaced_[index] = true;
    }
  }

  const Region& region_of(const Node& node) const { return ledger_.regions.at(node.owner).region(); }

  std::vector<int> readers_of(const Node& node) const {
    std::vector<int> readers;
    for (const int top : node.layer->tops)
      std::ranges::copy(graph_.edges[top].readers, std::back_inserter(readers));
    return readers;
  }

  /// A constant's Split does not, since another of its readers would nearly always be left with the promise.
  bool may_defer(const Node& node) const {
    if (makes_constant_[node.index]) return node.type != type::Split;
    return node.owner >= 0 && node.index != region_of(node).nodes.back();
  }

  /// Whether computing node `later` can take the work of node `earlier`.
  bool depends_on(int later, int earlier) const {
    for (std::set<int> waiting = {earlier}; !waiting.empty() && *waiting.begin() <= later;) {
      const int index = waiting.extract(waiting.begin()).value();
      if (index == later) return true;
      std::ranges::copy(readers_of(graph_.nodes[index]), std::inserter(waiting, waiting.end()));
    }
    return false;
  }

  bool asks_for(const Node& reader, int blob) const {
    const Node* producer = graph_.producer(blob);
    if (producer == nullptr || producer->is_moved()) return producer != nullptr;
    if (!may_defer(*producer) || reader.type == kOpaque) return false;
    // A Split gives its promise to all its readers. One that takes none must not run before it is settled,
    // which is at the latest when the region's last layer runs, if that is what asks.
    return std::ranges::all_of(readers_of(*producer), [&](int other) {
      return graph_.nodes[other].type != kOpaque ||
             (reader.owner == producer->owner && !depends_on(region_of(reader).nodes.back(), other));
    });
  }

  std::vector<int> bottoms_with_signals(const Node& node) {
    std::vector<int> bottoms;
    for (const int blob : node.layer->bottoms) {
      if (asks_for(node, blob)) {
        bottoms.insert(bottoms.end(), {ask_, blob, stop_asking_});
      } else {
        bottoms.push_back(blob);
      }
    }
    if (!node.is_moved()) return bottoms;
    // Net would round an input that is on the host as it uploads it, or prefer a copy on the GPU that the
    // program has fed over. So the input comes through a relay, whose blob a signal fills first in that case.
    const int relayed = add_relay(bottoms);
    const int check =
        add_signal([net = &net_, input = node.bottom()](auto& tops, const auto&, const auto& opt) {
          const HostBlobs* host = host_blobs(*net, opt);
          if (host != nullptr && (*host)[input].dims != 0) tops[0] = placeholder();
        });
    net_.layers().back()->tops = {relayed};
    return {check, relayed};
  }

  void replace(Node& node) {
    const bool is_fused = node.owner >= 0 || makes_constant_[node.index];
    const bool has_weights =
        node.type == type::MemoryData || node.type == type::Scale || node.type == type::Normalize;
    // A constant's Split needs its data in every inference.
    const bool is_split =
        makes_constant_[node.index] && graph_.nodes[readers_of(node)[0]].type == type::Split;
    const Original::Options options = {.is_lazy = is_fused && !is_split && !GpuLayer::from(node.layer),
                                       .shares_weights = is_fused && has_weights};
    Decisions* decisions = node.owner >= 0 ? &ledger_.regions.at(node.owner) : nullptr;
    auto* layer = new DeferringLayer({graph_, node, decisions, {node.layer, options}}, ledger_.callers,
                                     may_defer(node));
    layer->bottoms = bottoms_with_signals(node);
    if (layer->enters()) layer->bottoms.insert(layer->bottoms.begin(), enter_);
    node.weights = &layer->weights();
    net_.mutable_layers()[node.index] = layer;
  }

  ncnn::Net& net_;
  Ledger& ledger_;
  Graph& graph_;
  std::vector<bool> replaced_ = std::vector<bool>(graph_.nodes.size());
  std::vector<bool> makes_constant_ = replaced_;  ///< For a region.
  int enter_ = -1;
  int ask_ = -1;
  int stop_asking_ = -1;
};

}  // namespace

void wire(ncnn::Net& net, Ledger& ledger) {
  Wirer(net, ledger).run();
}

}  // namespace vknorm::plugin
