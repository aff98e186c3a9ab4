#include "ncnn/fusion/region.h"

#include <bit>
#include <numeric>

#include "layer/operators.h"

namespace vknorm::plugin {
namespace {

constexpr size_t kMaxStepsASide = 10;
constexpr size_t kMaxPreparingLayers = 4;

unsigned stages_of(const Core& core) {
  if (core.op == Op::softmax) return kResidualStage | kScaleStage;
  unsigned stages = ~kScaleStage;
  if (!operator_of(core.op).has(Trait::rows)) stages &= ~kRopeStage;
  if (core.affine_steps >= 1) stages &= ~kWeightStage;
  if (core.affine_steps == 2) stages &= ~kBiasStage;
  return stages;
}

void give_up(Graph& graph, std::vector<Neighbour>& steps, size_t kept) {
  for (; steps.size() > kept; steps.pop_back()) {
    for (const int index : steps.back().nodes) graph.nodes[index].owner = -1;
  }
}

const Neighbour* find_split(const Region& region) {
  const auto step =
      std::ranges::find(region.before, type::Split, [](const Neighbour& own) { return own.node->type; });
  return step == region.before.end() ? nullptr : &*step;
}

class Grower {
 public:
  Grower(Graph& graph, Region& region, const Disabled& disabled)
      : graph_(graph), region_(region), disabled_(disabled), last_(graph.nodes[region.core.nodes.back()]) {}

  void grow_before() {
    stages_ = stages_of(region_.core);
    std::vector<int> front = region_.core.entries;
    for (bool has_grown = true; has_grown && region_.before.size() < kMaxStepsASide;) {
      const Node* node = graph_.producer(front[0]);
      const auto is_only_ours = [&](int blob) {
        return graph_.producer(blob) == node && is_private(blob) && !graph_.is_constant(blob);
      };
      if (!suits(node) || node->layer->bottoms.empty() || !std::ranges::all_of(front, is_only_ours)) break;
      const size_t position =
          node->layer->bottoms.size() == 2 && promise(node->bottom(1)) > promise(node->bottom());
      has_grown = take(Side::before, *node, position);
      front = {node->bottom(position)};
    }
    // Only a sum can be passed on.
    const Neighbour* split = find_split(region_);
    const auto adds = [](const Neighbour& step) { return step.pattern->stages == kResidualStage; };
    if (split != nullptr && std::ranges::none_of(region_.before, adds))
      give_up(graph_, region_.before, static_cast<size_t>(split - region_.before.data()));
    if ((split = find_split(region_)) == nullptr) return;
    std::ranges::copy_if(split->node->layer->tops, std::back_inserter(region_.sums),
                         [&](int top) { return !is_private(top); });
  }

  void grow_after() {
    stages_ = stages_of(region_.core);
    for (bool has_grown = true; has_grown && region_.after.size() < kMaxStepsASide;) {
      const int blob = region_.output(graph_, region_.after.size());
      if (!has_one_reader(blob)) break;
      const Node& node = graph_.nodes[graph_.edges[blob].readers[0]];
      const std::vector<int>& bottoms = node.layer->bottoms;
      const auto is_ready = [&](int bottom) {
        return bottom == blob || region_.sums.empty() ||
               graph_.edges[bottom].latest_sum < find_split(region_)->node->index;
      };
      has_grown =
          suits(&node) && std::ranges::all_of(bottoms, is_ready) &&
          take(Side::after, node, static_cast<size_t>(std::ranges::find(bottoms, blob) - bottoms.begin()));
    }
  }

 private:
  bool suits(const Node* node) const { return node != nullptr && node->is_free() && run_alike(*node, last_); }

  bool has_one_reader(int blob) const {
    return !graph_.edges[blob].kept && graph_.edges[blob].readers.size() == 1;
  }

  bool is_private(int blob) const {
    const Edge& edge = graph_.edges[blob];
    const auto is_ours = [&](int reader) { return graph_.nodes[reader].owner == last_.index; };
    return !edge.kept && !edge.readers.empty() && std::ranges::all_of(edge.readers, is_ours);
  }

  /// Which input of an add or a multiplication is the large one shows only at run time, and either will do.
  /// So the chain goes on through the one that has more to absorb behind it.
  int promise(int blob) const {
    if (graph_.is_constant(blob)) return -1;
    int score = 0;
    for (size_t depth = 0;
         depth < kMaxPreparingLayers && has_one_reader(blob) && suits(graph_.producer(blob)); ++depth) {
      const Node& node = *graph_.producer(blob);
      if (binary_op_of(node) == BinaryOp::multiply) return 2;
      if (!is_view(node)) break;
      if (node.type == type::Permute) score = 1;
      blob = node.bottom();
    }
    return score;
  }

  bool take(Side side, const Node& node, size_t position) {
    const auto pattern = std::ranges::find_if(patterns(), [&](const Pattern& row) {
      return row.side == side && (row.stages == 0 || (row.stages & stages_) != 0) &&
             row.matches(graph_, node, position);
    });
    if (pattern == patterns().end() || disabled_.contains(label_of(*pattern))) return false;
    // Numbers that multiply one after another share a stage.
    const bool is_factor = side == Side::after && scalar_of(node) && (pattern->stages & kWeightStage) != 0;
    if (const unsigned open = pattern->stages & stages_; open != 0)
      stages_ &= ~0U << (std::countr_zero(open) + (is_factor ? 0 : 1));

    Neighbour step = {
        &*pattern, &node, side == Side::before ? node.bottom(position) : node.top(), {}, {node.index}};
    for (size_t other = 0; other < node.layer->bottoms.size(); ++other) {
      if (other != position) step.inputs.push_back(prepare(node.bottom(other), step));
    }
    for (const int index : step.nodes) graph_.nodes[index].owner = last_.index;
    (side == Side::before ? region_.before : region_.after).push_back(std::move(step));
    return true;
  }

  /// Takes the layers that do no more to an input than the call can while it reads it.
  SideInput prepare(int blob, Neighbour& step) const {
    SideInput input = {blob, blob};
    if (step.node->type == type::RotaryEmbed) return input;
    bool takes_offset =
        (step.pattern->stages & kModScaleStage) != 0 && binary_op_of(*step.node) == BinaryOp::multiply;
    while (step.nodes.size() <= kMaxPreparingLayers && has_one_reader(input.source) &&
           !graph_.is_constant(input.source)) {
      const Node* node = graph_.producer(input.source);
      if (!suits(node)) break;
      if (scalar_of(*node) && binary_op_of(*node) == BinaryOp::add && std::exchange(takes_offset, false)) {
        input.offset = *scalar_of(*node);
      } else if (!is_reshape(*node)) {
        break;
      }
      step.nodes.push_back(node->index);
      input.source = node->bottom();
    }
    return input;
  }

  Graph& graph_;
  Region& region_;
  const Disabled& disabled_;
  const Node& last_;
  unsigned stages_ = 0;  ///< Those that are still open.
};

bool move_channels_last_and_back(const Node& first, const Node& second, int hinted_rank) {
  for (int rank = 2; rank <= 4; ++rank) {
    const std::vector<int> there = permuted_axes(first, rank);
    std::vector<int> back = permuted_axes(second, rank);
    if ((hinted_rank != 0 && hinted_rank != rank) || there.empty() || back.empty() || there.back() != 0)
      continue;
    for (int& axis : back) axis = there[static_cast<size_t>(axis)];
    if (std::ranges::is_sorted(back)) return true;
  }
  return false;
}

}  // namespace

std::string label_of(const Pattern& pattern) {
  return pattern.side == Side::before ? pattern.name + std::string("+") : std::string("+") + pattern.name;
}

std::string Region::name(size_t steps_before, size_t steps_after) const {
  std::string text = core.name;
  for (size_t step = 0; step < steps_before; ++step) text.insert(0, label_of(*before[step].pattern));
  for (size_t step = 0; step < steps_after; ++step) text += label_of(*after[step].pattern);
  return text;
}

std::vector<int> Region::nodes() const {
  std::vector<int> all = core.nodes;
  for (const std::vector<Neighbour>* side : {&before, &after}) {
    for (const Neighbour& step : *side) all.insert(all.end(), step.nodes.begin(), step.nodes.end());
  }
  std::ranges::sort(all);
  return all;
}

Region grow(Graph& graph, Core core, const Disabled& disabled) {
  Region region = {std::move(core)};
  Grower grower(graph, region, disabled);
  grower.grow_before();
  grower.grow_after();
  return region;
}

void keep_to_released_patterns(Graph& graph, Region& region) {
  const int mask = graph.nodes[region.core.nodes[0]].layer->featmask;
  const auto is = [&](const std::vector<Neighbour>& side, size_t step, auto... types) {
    return step < side.size() && side[step].node->layer->featmask == mask &&
           ((side[step].node->type == types) || ...);
  };
  const bool permutes = operator_of(region.core.op).has(Trait::rows) && is(region.before, 0, type::Permute) &&
                        is(region.after, 0, type::Permute) &&
                        move_channels_last_and_back(*region.before[0].node, *region.after[0].node,
                                                    graph.edges[region.before[0].far].sizes.rank());
  const size_t inner = permutes ? 1 : 0;
  give_up(graph, region.after,
          inner + (is(region.after, inner, type::Swish, type::GELU, type::ReLU) ? 1 : 0));

  const size_t add = inner + (is(region.before, inner, type::Split) ? 1 : 0);
  bool adds = is(region.before, add, type::BinaryOp);
  if (adds) {
    const Dims& first = graph.edges[region.before[add].node->bottom(0)].sizes;
    const Dims& second = graph.edges[region.before[add].node->bottom(1)].sizes;
    adds = first.rank() == 0 || second.rank() == 0 || first == second;
  }
  give_up(graph, region.before, adds ? add + 1 : inner);
  if (!adds) region.sums.clear();
}

}  // namespace vknorm::plugin
