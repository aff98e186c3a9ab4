// A norm reads its input at least twice, so each blob that has two readers is tried as one. Formulas spread
// from it for a bounded number of layers, which keeps the search linear.
#include <map>

#include "ncnn/graph/evaluator.h"

namespace vknorm::plugin {
namespace {

constexpr int kMaxChainDepth = 24;
constexpr size_t kMaxChainLayers = 48;

/// Ranks decide only which negative axes are which positive ones.
constexpr std::array<size_t, 3> kTrialRanks = {3, 2, 4};
constexpr std::array<int64_t, 4> kTrialSizes = {101, 103, 107, 109};

Result<Norm> describe_chain(const Graph& graph, const Core& core, const Dims& sizes) {
  Evaluator evaluator(graph, sizes);
  for (const int entry : core.entries) evaluator.enter(entry);
  const bool has_run =
      std::ranges::all_of(core.nodes, [&](int index) { return evaluator.run(graph.nodes[index]); });
  std::optional<Form> form = has_run ? evaluator.form(graph.nodes[core.nodes.back()].top()) : std::nullopt;
  if (!form) return unsupported("with its constants, and on a blob of ", to_string(sizes), ", it is no norm");
  for (const auto& [index, constant] : {std::pair(form->weight, &Norm::weight), {form->bias, &Norm::bias}}) {
    if (index < 0) continue;
    const Atom& atom = evaluator.algebra()[index];
    form->norm.*constant = {&graph.weights_of(atom.blob), 0, atom.sizes};
  }
  return form->norm;
}

class ChainFinder {
 public:
  ChainFinder(Graph& graph, const Disabled& disabled) : graph_(graph), disabled_(disabled) {}

  std::vector<Core> run() {
    for (int blob = 0; blob < std::ssize(graph_.edges); ++blob) {
      const Edge& edge = graph_.edges[blob];
      if (graph_.is_constant(blob) || edge.readers.empty()) continue;
      const Node& reader = graph_.nodes[edge.readers[0]];
      if (edge.readers.size() == 1 && reader.type != type::Split && !is_exponential(reader)) continue;
      for (const size_t rank : kTrialRanks) {
        const Dims sizes(kTrialSizes.data(), rank);
        Evaluator trial(graph_, sizes, 0.5);
        if (!search(trial, blob)) break;
        Evaluator reciprocal(graph_, sizes, -0.5);
        if (trial.has_guessed_root() && !search(reciprocal, blob)) break;
      }
    }
    for (const auto& [index, miss] : misses_) {
      if (graph_.nodes[index].owner < 0) graph_.left.push_back(miss);
    }
    return std::move(cores_);
  }

 private:
  /// How a blob came from x.
  struct Trace {
    int depth = 0;
    bool is_x = false;
    bool is_past_a_miss = false;
  };

  /// Returns whether another trial might find more.
  bool search(Evaluator& evaluator, int subject) {
    traces_.clear();
    std::set<int> waiting;
    const auto reach = [&](int blob, const Trace& trace) {
      traces_[blob] = trace;
      if (trace.depth < kMaxChainDepth)
        waiting.insert(graph_.edges[blob].readers.begin(), graph_.edges[blob].readers.end());
    };
    evaluator.enter(subject);
    reach(subject, {.is_x = true, .is_past_a_miss = statistics_.contains(subject)});
    std::vector<int> reductions;
    while (!waiting.empty()) {
      const Node& node = graph_.nodes[waiting.extract(waiting.begin()).value()];
      if (!node.is_free()) continue;
      if (node.type == type::Reduction) reductions.push_back(node.index);
      if (!evaluator.run(node)) continue;
      Trace trace = {.is_x = node.type == type::Split && traces_[node.bottom()].is_x};
      for (const int bottom : node.layer->bottoms) {
        if (graph_.is_constant(bottom)) continue;
        trace.depth = std::max(trace.depth, traces_[bottom].depth + 1);
        trace.is_past_a_miss |= traces_[bottom].is_past_a_miss;
      }
      if (node.type != type::Split && try_to_end_at(node, evaluator, trace)) continue;
      for (const int top : node.layer->tops) reach(top, trace);
      if (evaluator.value(node.top()).varies != evaluator.algebra()[0].varies) statistics_.insert(node.top());
    }
    return std::ranges::any_of(reductions, [&](int index) { return graph_.nodes[index].owner < 0; });
  }

  bool try_to_end_at(const Node& last, const Evaluator& evaluator, Trace& trace) {
    const std::optional<Form> form = evaluator.form(last.top());
    if (!form) {
      if (!trace.is_past_a_miss && resembles_norm(evaluator.algebra(), evaluator.value(last.top()).formula)) {
        misses_.try_emplace(last.index,
                            LeftNorm{last.index, "chain", "its axes, exponents or factors are not a norm's"});
        trace.is_past_a_miss = true;
      }
      return false;
    }
    const Op op = form->norm.operation.op;
    Core core = {std::ranges::find(kChainKinds, op, &ChainKind::op)->name, describe_chain};
    const Status status = gather(last, core);
    if (!status.ok()) {
      if (!std::exchange(trace.is_past_a_miss, true))
        misses_[last.index] = {last.index, core.name, status.message()};
      return false;
    }
    for (const int index : core.nodes) {
      graph_.nodes[index].owner = last.index;
      graph_.nodes[index].is_in_chain = true;
    }
    // One that is turned off keeps its layers, or a part of it would be found under another name.
    if (disabled_.contains(core.name)) {
      for (const int index : core.nodes) graph_.nodes[index].type = kOpaque;
      graph_.left.push_back({last.index, core.name, "it is turned off"});
    } else {
      cores_.push_back(std::move(core));
    }
    return true;
  }

  /// Fills in the layers between x and `last`, if nothing else needs their blobs.
  Status gather(const Node& last, Core& core) {
    std::set<int> nodes = {last.index};
    std::set<int> entries;
    for (auto index = nodes.end(); index != nodes.begin();) {
      const Node& node = graph_.nodes[*--index];
      if (nodes.size() > kMaxChainLayers || !node.is_free()) return unsupported("it has too many layers");
      if (!run_alike(node, last)) return unsupported("its layers have different feature masks");
      for (const int bottom : node.layer->bottoms) {
        if (graph_.is_constant(bottom)) continue;
        traces_[bottom].is_x ? entries.insert(bottom) : nodes.insert(graph_.edges[bottom].producer);
      }
    }
    const auto is_inside = [&](int reader) { return nodes.contains(reader); };
    for (const int index : nodes) {
      for (const int top : graph_.nodes[index].layer->tops) {
        const Edge& edge = graph_.edges[top];
        if (index != last.index &&
            (edge.kept || edge.readers.empty() || !std::ranges::all_of(edge.readers, is_inside)))
          return unsupported("blob ", graph_.name_of(top), " is kept, or has another reader");
      }
    }
    core.nodes.assign(nodes.begin(), nodes.end());
    core.entries.assign(entries.begin(), entries.end());
    return {};
  }

  Graph& graph_;
  const Disabled& disabled_;
  std::map<int, Trace> traces_;
  std::map<int, LeftNorm> misses_;  ///< By the last layer.
  std::set<int> statistics_;        ///< Blobs that sum an earlier x, and whose own misses would repeat its.
  std::vector<Core> cores_;
};

}  // namespace

std::vector<Core> find_chains(Graph& graph, const Disabled& disabled) {
  return ChainFinder(graph, disabled).run();
}

}  // namespace vknorm::plugin
