#include "ncnn/deferring/wiring.h"

#include "ncnn/deferring/deferring_layer.h"
#include "ncnn/deferring/hidden_layers.h"
#include "ncnn/deferring/moved_layers.h"

namespace vknorm::plugin {
namespace {

class Wirer {
 public:
  Wirer(ncnn::Net& net, Ledger& ledger) : net_(net), ledger_(ledger), graph_(ledger.graph) {}

  void run() {
    const int last_blob = static_cast<int>(net_.blobs().size()) - 1;
    ledger_.former_blobs = std::exchange(net_.mutable_blobs(), std::vector(net_.blobs()));
    add_signals();
    for (const Node& node : graph_.nodes) choose_layers_around(node);
    for (Node& node : graph_.nodes) {
      if (replaced_[node.index]) replace(node);
    }
    // Some programs take the last blob for the output. In light mode the first relay uses that up, and the
    // second puts it back.
    const int copy = append(new Relay, {last_blob});
    const int again = append(new Relay, {copy});
    net_.mutable_layers().back()->tops = {again, last_blob};
    const Node* producer = graph_.producer(last_blob);
    for (const int blob : {copy, again})
      net_.layers()[net_.blobs()[blob].producer]->support_vulkan =
          producer == nullptr || net_.layers()[producer->index]->support_vulkan;
  }

 private:
  /// Returns a new blob that `layer` produces. It has the last blob's name, by which Net finds only that one.
  int append(ncnn::Layer* layer, std::vector<int> bottoms = {}) {
    ncnn::Blob blob;
    blob.name = net_.blobs().back().name;
    blob.producer = blob.consumer = static_cast<int>(net_.layers().size());
    net_.mutable_blobs().push_back(blob);
    const int index = static_cast<int>(net_.blobs().size()) - 1;
    if (!bottoms.empty()) layer->tops = {index};
    layer->bottoms = std::move(bottoms);
    net_.mutable_layers().push_back(layer);
    return index;
  }

  // `ask` is in the middle, so that a program that extracts all blobs, forwards or backwards, undoes it.
  void add_signals() {
    Callers* callers = &ledger_.callers;
    enter_ = append(new Signal([=](auto&, const auto& cmd, const auto&) { callers->enter(cmd); }));
    ask_ = append(new Signal([=](auto&, const auto& cmd, const auto&) { callers->set_asking(cmd, true); }));
    stop_asking_ =
        append(new Signal([=](auto&, const auto& cmd, const auto&) { callers->set_asking(cmd, false); }));
  }

  /// For a node in a region: itself, what makes its constants, and those of its readers that must know of it.
  void choose_layers_around(const Node& node) {
    if (node.owner < 0) return;
    replaced_[node.index] = true;
    for (int blob : node.layer->bottoms) {
      // A chain knows its input by its memory, and ncnn's Split copies a batch.
      const bool is_chain_input = region_of(node).core && region_of(node).core->entries.size() > 1 &&
                                  std::ranges::count(region_of(node).core->entries, blob) != 0;
      for (const Node* source = graph_.producer(blob);
           graph_.is_constant(blob) || (is_chain_input && source != nullptr && source->type == type::Split);
           source = graph_.producer(blob = source->bottom())) {
        replaced_[source->index] = true;
        makes_constant_[source->index] = graph_.is_constant(blob);
        if (source->type == type::MemoryData) break;
      }
    }
    for (const int reader : readers_of(node)) {
      const bool takes_sum = node.type == type::Split && graph_.nodes[reader].type != kOpaque;
      if (takes_sum || (node.is_moved() && can_be_replaced(graph_.nodes[reader]))) replaced_[reader] = true;
    }
  }

  static bool can_be_replaced(const Node& node) { return !node.is_foreign && node.layer->support_vulkan; }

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

  DeferringLayer::Wiring wiring_of(const Node& node) {
    DeferringLayer::Wiring wiring = {.enters = may_defer(node) || node.is_moved(),
                                     .may_defer = may_defer(node)};
    std::vector<int>& bottoms = wiring.bottoms;
    for (const int blob : node.layer->bottoms) {
      const bool asks = asks_for(node, blob);
      if (asks) bottoms.push_back(ask_);
      wiring.positions.push_back(bottoms.size());
      bottoms.push_back(blob);
      if (asks) bottoms.push_back(stop_asking_);
    }
    if (node.is_moved()) {
      // Its input comes through a relay. If that input is on the host, a signal fills the relay's blob first,
      // so that Net does not run the relay, and leaves the input alone.
      const int relayed = append(new Relay(wiring.positions[0]), bottoms);
      const int check = append(new Signal([&graph = graph_, &node](auto& tops, const auto&, const auto& opt) {
        if (has_host_input(graph, node, opt)) tops[0] = placeholder();
      }));
      net_.layers().back()->tops = {relayed};
      bottoms = {check, relayed};
      wiring.positions = {1};
    }
    if (wiring.enters) bottoms.insert(bottoms.begin(), enter_);
    for (size_t& position : wiring.positions) position += wiring.enters ? 1 : 0;
    return wiring;
  }

  void replace(Node& node) {
    // The readers of a constant's Split need its data. Any other layer that may defer is expected to.
    const std::vector<int> readers = readers_of(node);
    const bool is_expected_to_run = makes_constant_[node.index]
                                        ? !readers.empty() && graph_.nodes[readers[0]].type == type::Split
                                        : node.owner < 0;
    const bool has_weights =
        node.type == type::MemoryData || node.type == type::Scale || node.type == type::Normalize;
    const Original::Options options = {
        .is_lazy = !is_expected_to_run && GpuLayer::from(node.layer) == nullptr,
        .shares_weights = has_weights && (node.owner >= 0 || makes_constant_[node.index])};
    Decisions* decisions = node.owner >= 0 ? &ledger_.regions.at(node.owner) : nullptr;
    auto* layer = new DeferringLayer(graph_, node, decisions, ledger_.callers, wiring_of(node), options);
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

void wire(ncnn::Net& net, std::unique_ptr<Ledger> ledger) {
  if (!ledger->regions.empty()) Wirer(net, *ledger).run();
  // Some programs find the output through the last layer.
  take_identity(*ledger, *ledger->graph.nodes.back().layer);
  make_hidden(*ledger);
  ledger->featmask = 0;
  ledger->vkdev = net.vulkan_device();
  net.mutable_layers().push_back(ledger.release());
}

}  // namespace vknorm::plugin
