// A region grows from its *anchor*: the norm's last layer, or without a norm the region's own last layer. It
// grows backwards through the producers of blobs that nothing else reads, and from a norm also forwards
// through its readers.
#include "ncnn/fusion/region.h"

#include "ncnn/graph/elementwise.h"

namespace vknorm::plugin {
namespace {

/// The most layers on each side of the norm. That bounds the work of planning, and the blobs that stay alive
/// until the call.
constexpr int kMaxLayersASide = 10;

enum class Side { before, after };

/// The name of a light layer in a pattern.
const char* name_of(const Graph& graph, const Node& node) {
  const BinaryOp op = binary_op_of(node);
  const bool has_number = op != BinaryOp::other && (scalar_of(node) || graph.is_number(node.bottom(1)));
  if (op == BinaryOp::add || (op == BinaryOp::subtract && has_number)) return "Add";
  if (op == BinaryOp::multiply || (op == BinaryOp::divide && has_number)) return "Mul";
  return is_reshape(node) ? "Reshape" : name_of_type(node.type);
}

/// "Add+" for one before the norm, and "+Add" for one after it.
std::string label_of(const Graph& graph, const Node& node, Side side) {
  return side == Side::before ? concat(name_of(graph, node), "+") : concat("+", name_of(graph, node));
}

/// Whether its result is made of whole copies of its input.
bool is_view_or_tile(const Node& node) {
  return is_view(node) || node.type == type::Tile;
}

class Grower {
 public:
  Grower(Graph& graph, const Node& anchor, const Disabled& disabled)
      : graph_(graph), disabled_(disabled), anchor_(anchor) {}

  Region from_last_layer() {
    if (!suits(&anchor_, Side::before) || anchor_.layer->tops.size() > 1 || anchor_.type == type::Split)
      return {};
    take(&anchor_, Side::before, /*is_direct=*/true);
    std::ranges::sort(region_.nodes);
    return std::move(region_);
  }

  Region around(const Match& match) {
    region_.nodes = match.nodes;
    region_.norm = match;
    const std::vector<int>& entries = region_.norm->entries;
    const auto comes_with_first = [&](int blob) {
      return graph_.producer(blob) == graph_.producer(entries[0]) && is_private(blob);
    };
    // The library stores no sum beside a Softmax.
    const bool is_softmax = region_.norm->name.find("Softmax") != std::string::npos;
    if (std::ranges::all_of(entries, comes_with_first))
      region_.before = take_producers(entries[0], Side::before, /*is_direct=*/!is_softmax);
    room_ = kMaxLayersASide;
    take_readers();
    std::ranges::sort(region_.nodes);
    return std::move(region_);
  }

 private:
  using Path = std::vector<const Node*>;

  /// Whether the region can take this layer, on that side of its anchor.
  bool suits(const Node* node, Side side) const {
    if (node == nullptr || !node->is_unclaimed() || !run_alike(*node, anchor_) ||
        graph_.is_constant(node->top()))
      return false;
    const auto is_off = [&](Side on) { return disabled_.contains(label_of(graph_, *node, on)); };
    if (room_ <= 0 || (node->type != type::Split && !is_light(*node))) return false;
    // A run has no sides, so disabling either "Add+" or "+Add" keeps an Add out of it.
    return region_.norm ? !is_off(side) : !is_off(Side::before) && !is_off(Side::after);
  }

  bool has_one_reader(int blob) const { return graph_.sole_reader(blob) != nullptr; }

  /// Whether only this region reads the blob.
  bool is_private(int blob) const {
    return has_one_reader(blob) && graph_.sole_reader(blob)->region == anchor_.index;
  }

  void claim(const Node& node) {
    graph_.nodes[node.index].region = anchor_.index;
    region_.nodes.push_back(node.index);
    --room_;
  }

  /// Whether the region can take an Add that makes this blob, perhaps through views.
  bool is_sum(int blob) const {
    for (int depth = 1; depth < room_ && has_one_reader(blob); ++depth) {
      const Node* node = graph_.producer(blob);
      if (!suits(node, Side::before)) break;
      if (!is_view(*node)) return name_of(graph_, *node) == std::string_view("Add");
      blob = node->bottom();
    }
    return false;
  }

  /// Claims the layers that make `blob` for the region alone, and returns the main path through them. With
  /// `is_direct`, only views lie between the blob and the anchor. Then a norm's call can also store it for
  /// others, and a run's call can end in a rotary embedding.
  Path take_producers(int blob, Side side, bool is_direct) {
    const Node* node = graph_.producer(blob);
    if (!is_private(blob) || !suits(node, side) || node->type == type::Concat || node->type == type::Padding)
      return {};
    if (node->type == type::RotaryEmbed && (region_.norm || !is_direct)) return {};
    const bool has_own_tops = std::ranges::all_of(node->layer->tops, [&](int top) {
      return is_private(top) || (node->type == type::Split && graph_.only_lends_sizes(top));
    });
    // A Split whose values only the region reads, as with a chain's input, is passed through and not named.
    if (node->type == type::Split && has_own_tops) {
      claim(*node);
      return take_producers(node->bottom(), side, is_direct);
    }
    const bool stores_sum = node->type == type::Split && region_.norm && is_direct && is_sum(node->bottom());
    return has_own_tops || stores_sum ? take(node, side, is_direct) : Path();
  }

  /// Claims the node, and then the producers of its inputs.
  Path take(const Node* node, Side side, bool is_direct) {
    claim(*node);
    if (has_jumps(*node)) return {node};
    if (node->type == type::Concat) {
      // Each part is a call of its own.
      for (const int part : node->layer->bottoms) {
        room_ = kMaxLayersASide;
        take_producers(part, side, is_direct);
      }
      return {};
    }
    // The report names the layers on one path: the one with the most work, and not one to a constant.
    const auto merit = [&](const Path& path, size_t position) -> std::ptrdiff_t {
      if (graph_.is_constant(node->bottom(position))) return -1;
      return std::ranges::count_if(path, [](const Node* step) { return !is_reshape(*step); });
    };
    Path path = take_producers(node->bottom(), side,
                               is_direct && (region_.norm ? is_view(*node) : is_view_or_tile(*node)));
    size_t& main_input = graph_.nodes[node->index].main_input;
    for (size_t position = 1; position < node->layer->bottoms.size() && has_formula(*node); ++position) {
      Path other = take_producers(node->bottom(position), side, /*is_direct=*/false);
      if (merit(other, position) <= merit(path, main_input)) continue;
      path = std::move(other);
      main_input = position;
    }
    path.insert(path.begin(), node);
    return path;
  }

  /// If the blob's reader is a Split whose copies but one only lend their sizes, that copy. Else the blob.
  int past_lending_split(int blob) const {
    const Node& reader = *graph_.sole_reader(blob);
    if (reader.type != type::Split || !suits(&reader, Side::after)) return blob;
    std::vector<int> copies = reader.layer->tops;
    std::erase_if(copies, [&](int top) { return graph_.only_lends_sizes(top); });
    return copies.size() == 1 && has_one_reader(copies[0]) ? copies[0] : blob;
  }

  void take_readers() {
    bool has_rotated = false;
    for (int result = anchor_.top(); has_one_reader(result); result = region_.after.back()->top()) {
      const int blob = past_lending_split(result);
      Node& node = graph_.nodes[graph_.edges[blob].readers[0]];
      const std::vector<int>& bottoms = node.layer->bottoms;
      const auto position = static_cast<size_t>(std::ranges::find(bottoms, blob) - bottoms.begin());
      // A call computes all of the norm's result, so no Slice or Crop can follow. Only views follow a rotary
      // embedding.
      // The result must be the layer's first input, and not a rotary embedding's table or a Reshape's source
      // of sizes.
      const bool may_follow = (has_formula(node) && !has_jumps(node)) || node.type == type::RotaryEmbed ||
                              node.type == type::Padding;
      if (position != 0 && !has_formula(node)) return;
      if (!suits(&node, Side::after) || !(is_view_or_tile(node) || (may_follow && !has_rotated))) return;
      has_rotated |= node.type == type::RotaryEmbed;
      if (blob != result) claim(*graph_.producer(blob));
      claim(node);
      node.main_input = position;
      region_.after.push_back(&node);
      if (node.type == type::Padding) return;
      for (const int other : bottoms) {
        if (other != blob && has_formula(node)) take_producers(other, Side::after, /*is_direct=*/false);
      }
    }
  }

  Graph& graph_;
  const Disabled& disabled_;
  const Node& anchor_;
  Region region_;
  int room_ = kMaxLayersASide;  ///< How many more layers this side can take.
};

}  // namespace

std::string Region::name(const Graph& graph, const std::function<bool(const Node&)>& includes) const {
  std::string text = norm ? norm->name : "";
  for (size_t index = 0; !norm && index < nodes.size(); ++index) {
    const Node& node = graph.nodes[nodes[index]];
    if (node.type != type::Split && includes(node))
      text += concat(text.empty() ? "" : "+", name_of(graph, node));
  }
  std::string pending;  // A Split is named only if the Add before it is.
  for (const Node* node : before) {
    if (node->type != type::Split && !includes(*node)) break;
    pending.insert(0, label_of(graph, *node, Side::before));
    if (node->type != type::Split) text.insert(0, std::exchange(pending, {}));
  }
  for (const Node* node : after) {
    if (includes(*node)) text += label_of(graph, *node, Side::after);
  }
  return text;
}

std::ptrdiff_t Region::working_layers(const Graph& graph) const {
  return std::ranges::count_if(nodes, [&](int index) { return graph.nodes[index].type != type::Split; });
}

Region grow(Graph& graph, const Match& match, const Disabled& disabled) {
  return Grower(graph, graph.nodes[match.nodes.back()], disabled).around(match);
}

Region grow_run(Graph& graph, const Node& last, const Disabled& disabled) {
  return Grower(graph, last, disabled).from_last_layer();
}

}  // namespace vknorm::plugin
