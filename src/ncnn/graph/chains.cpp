// Finds the chains of layers that spell a norm. A norm reads its input at least twice, so each blob with two
// readers is tried as x, and so is the input of an exponential. The evaluator follows x for a bounded number
// of layers, which keeps the search linear. A *miss* is a blob that resembles a norm but is none, and goes
// into the report.
#include "ncnn/graph/evaluator.h"

namespace vknorm::plugin {
namespace {

constexpr int kMaxChainDepth = 24;
constexpr size_t kMaxChainLayers = 48;

/// A trial's sizes. Its rank only decides which axis a negative one means. Primes keep counts from agreeing
/// by chance.
constexpr std::array<size_t, 3> kTrialRanks = {3, 2, 4};
constexpr std::array<int64_t, 4> kTrialSizes = {101, 103, 107, 109};

Result<Norm> describe_chain(const Graph& graph, const Match& match, const Dims& sizes) {
  Evaluator evaluator(graph, sizes);
  for (const int entry : match.entries) evaluator.enter(entry);
  const bool has_run =
      std::ranges::all_of(match.nodes, [&](int index) { return evaluator.run(graph.nodes[index]); });
  std::optional<Form> form = has_run ? evaluator.form(graph.nodes[match.nodes.back()].top()) : std::nullopt;
  if (!form) return unsupported("with its constants, and on a blob of ", to_string(sizes), ", it is no norm");
  for (const auto& [index, constant] : {std::pair(form->weight, &Norm::weight), {form->bias, &Norm::bias}}) {
    if (index < 0) continue;
    const Atom& atom = evaluator.algebra()[index];
    form->norm.*constant = {&graph.weights_of(atom.blob), 0, atom.sizes};
  }
  return form->norm;
}

/// Whether x is divided by something that sums it, as in every norm.
bool resembles_norm(const Algebra& algebra, const Polynomial& polynomial) {
  if (polynomial.empty() || polynomial.back().powers[0] != 1) return false;
  for (int index = 1; index < static_cast<int>(kMaxAtoms); ++index) {
    if (polynomial.back().powers[index] < 0 && algebra[index].varies != algebra[0].varies &&
        algebra[index].kind != Atom::constant)
      return true;
  }
  return false;
}

class ChainFinder {
 public:
  ChainFinder(Graph& graph, const Disabled& disabled) : graph_(graph), disabled_(disabled) {}

  Matches run() {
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
        if (trial.has_assumed_root() && !search(reciprocal, blob)) break;
      }
    }
    for (const auto& [index, miss] : misses_) {
      if (graph_.nodes[index].region < 0) graph_.left.push_back(miss);
    }
    return std::move(matches_);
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
      if (!node.is_unclaimed()) continue;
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
      if (evaluator.symbol(node.top()).varies != evaluator.algebra()[0].varies)
        statistics_.insert(node.top());
    }
    return std::ranges::any_of(reductions, [&](int index) { return graph_.nodes[index].region < 0; });
  }

  bool try_to_end_at(const Node& last, const Evaluator& evaluator, Trace& trace) {
    const std::optional<Form> form = evaluator.form(last.top());
    if (!form) {
      if (!trace.is_past_a_miss &&
          resembles_norm(evaluator.algebra(), evaluator.symbol(last.top()).formula)) {
        misses_.try_emplace(last.index,
                            LeftNorm{last.index, "chain", "its axes, exponents or factors are not a norm's"});
        trace.is_past_a_miss = true;
      }
      return false;
    }
    const Op op = form->norm.operation.op;
    Match match = {std::ranges::find(kChainKinds, op, &ChainKind::op)->name, describe_chain};
    const Status status = gather(last, match);
    if (!status.ok()) {
      if (!std::exchange(trace.is_past_a_miss, true))
        misses_[last.index] = {last.index, match.name, status.message()};
      return false;
    }
    for (const int index : match.nodes) {
      graph_.nodes[index].region = last.index;
      graph_.nodes[index].is_in_chain = true;
    }
    // One that is turned off keeps its layers, or a part of it would be found under another name.
    if (disabled_.contains(match.name)) {
      for (const int index : match.nodes) graph_.nodes[index].type = kOpaque;
      graph_.left.push_back({last.index, match.name, "it is turned off"});
    } else {
      matches_.emplace(last.index, std::move(match));
    }
    return true;
  }

  /// Fills in the layers between x and `last`, if nothing else needs their blobs.
  Status gather(const Node& last, Match& match) {
    std::set<int> nodes = {last.index};
    std::set<int> entries;
    for (auto index = nodes.end(); index != nodes.begin();) {
      const Node& node = graph_.nodes[*--index];
      if (nodes.size() > kMaxChainLayers || !node.is_unclaimed())
        return unsupported("it has too many layers");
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
    match.nodes.assign(nodes.begin(), nodes.end());
    match.entries.assign(entries.begin(), entries.end());
    return {};
  }

  Graph& graph_;
  const Disabled& disabled_;
  std::map<int, Trace> traces_;
  std::map<int, LeftNorm> misses_;  ///< By the last layer.
  std::set<int> statistics_;        ///< Sums of an earlier x. A miss that starts at one is already reported.
  Matches matches_;
};

}  // namespace

Matches find_chains(Graph& graph, const Disabled& disabled) {
  return ChainFinder(graph, disabled).run();
}

}  // namespace vknorm::plugin
