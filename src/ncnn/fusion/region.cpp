#include "ncnn/fusion/region.h"

#include "ncnn/fusion/neighbours.h"

namespace vknorm::plugin {
namespace {

/// On each side of the norm. It bounds the work of planning, and the blobs that stay alive until the call.
constexpr size_t kMaxLayersASide = 10;

enum class Side { before, after };

/// "Add+" for one before the norm, and "+Add" for one after it.
std::string label_of(const Neighbour& neighbour, Side side) {
  return side == Side::before ? concat(neighbour.name, "+") : concat("+", neighbour.name);
}

class Grower {
 public:
  Grower(Graph& graph, Core core, const Disabled& disabled)
      : graph_(graph), disabled_(disabled), norm_(graph.nodes[core.nodes.back()]) {
    region_.nodes = core.nodes;
    region_.core = std::move(core);
  }

  Region run() {
    const std::vector<int>& entries = region_.core->entries;
    const auto comes_with_first = [&](int blob) {
      return graph_.producer(blob) == graph_.producer(entries[0]) && is_private(blob);
    };
    // The library stores no sum beside a Softmax.
    if (std::ranges::all_of(entries, comes_with_first))
      region_.before = take_producers(entries[0], Side::before, /*may_split=*/norm_.type != type::Softmax);
    room_ = kMaxLayersASide;
    take_readers();
    std::ranges::sort(region_.nodes);
    return std::move(region_);
  }

 private:
  using Path = std::vector<const Node*>;

  bool suits(const Node* node, Side side) const {
    if (node == nullptr || !node->is_free() || !run_alike(*node, norm_) || graph_.is_constant(node->top()))
      return false;
    const std::optional<Neighbour> neighbour = as_neighbour(graph_, *node);
    return neighbour && room_ > 0 && !disabled_.contains(label_of(*neighbour, side));
  }

  bool has_one_reader(int blob) const {
    return !graph_.edges[blob].kept && graph_.edges[blob].readers.size() == 1;
  }

  bool is_private(int blob) const {
    return has_one_reader(blob) && graph_.nodes[graph_.edges[blob].readers[0]].owner == norm_.index;
  }

  void claim(const Node& node) {
    graph_.nodes[node.index].owner = norm_.index;
    region_.nodes.push_back(node.index);
    --room_;
  }

  /// Whether the region can take an Add that makes this blob, perhaps through views.
  bool is_sum(int blob) const {
    for (size_t depth = 1; depth < room_ && has_one_reader(blob); ++depth) {
      const Node* node = graph_.producer(blob);
      if (!suits(node, Side::before)) break;
      if (!is_view(*node)) return as_neighbour(graph_, *node)->step == shader::kAddStep;
      blob = node->bottom();
    }
    return false;
  }

  /// Claims the layers that make `blob` for the region alone, and returns the main path through them. With
  /// `may_split`, only views lie between the blob and the norm, so the call can also store it for others.
  Path take_producers(int blob, Side side, bool may_split) {
    const Node* node = graph_.producer(blob);
    if (!is_private(blob) || !suits(node, side) || node->type == type::RotaryEmbed) return {};
    // A Split whose copies are all the region's, as those of a chain's input are, is no step at all.
    const auto is_ours = [&](int top) { return is_private(top); };
    const bool is_inner_split = node->type == type::Split && std::ranges::all_of(node->layer->tops, is_ours);
    if (node->type == type::Split && !is_inner_split && !(may_split && is_sum(node->bottom()))) return {};
    claim(*node);
    if (is_inner_split) return take_producers(node->bottom(), side, may_split);
    // The main path has the most steps that do any work, and does not end at a constant if it need not.
    const auto merit = [&](const Path& path, size_t position) -> std::ptrdiff_t {
      if (graph_.is_constant(node->bottom(position))) return -1;
      return std::ranges::count_if(path, [](const Node* step) { return !is_reshape(*step); });
    };
    Path path = take_producers(node->bottom(), side, may_split && is_view(*node));
    if (node->layer->bottoms.size() == 2) {
      Path other = take_producers(node->bottom(1), side, /*may_split=*/false);
      if (merit(other, 1) > merit(path, 0)) {
        path = std::move(other);
        graph_.nodes[node->index].main_input = 1;
      }
    }
    path.insert(path.begin(), node);
    return path;
  }

  void take_readers() {
    bool has_rotated = false;
    for (int blob = norm_.top(); has_one_reader(blob); blob = region_.after.back()->top()) {
      Node& node = graph_.nodes[graph_.edges[blob].readers[0]];
      const std::vector<int>& bottoms = node.layer->bottoms;
      const auto position = static_cast<size_t>(std::ranges::find(bottoms, blob) - bottoms.begin());
      // A rotary embedding is a call's last step, and the norm's result cannot be one of its tables.
      if (!suits(&node, Side::after) || node.type == type::Split || (has_rotated && !is_view(node)) ||
          (node.type == type::RotaryEmbed && position != 0))
        return;
      has_rotated |= node.type == type::RotaryEmbed;
      claim(node);
      node.main_input = position;
      region_.after.push_back(&node);
      if (bottoms.size() == 2) take_producers(bottoms[1 - position], Side::after, /*may_split=*/false);
    }
  }

  Graph& graph_;
  const Disabled& disabled_;
  const Node& norm_;  ///< Of a chain, the last layer.
  Region region_;
  size_t room_ = kMaxLayersASide;
};

}  // namespace

std::string Region::name(const Graph& graph, const std::function<bool(const Node&)>& includes) const {
  std::string text = core->name;
  std::string pending;  // A Split counts only with the layer whose result it copies.
  for (const Node* node : before) {
    if (node->type != type::Split && !includes(*node)) break;
    pending.insert(0, label_of(*as_neighbour(graph, *node), Side::before));
    if (node->type != type::Split) text.insert(0, std::exchange(pending, {}));
  }
  for (const Node* node : after) {
    if (includes(*node)) text += label_of(*as_neighbour(graph, *node), Side::after);
  }
  return text;
}

Region grow(Graph& graph, Core core, const Disabled& disabled) {
  return Grower(graph, std::move(core), disabled).run();
}

}  // namespace vknorm::plugin
