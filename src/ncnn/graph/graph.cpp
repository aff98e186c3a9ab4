#include "ncnn/graph/graph.h"

#include <cstring>
#include <map>

#include "ncnn/graph/meanings.h"
#include "ncnn/graph/stand_ins.h"
#include "ncnn/layers/norm_layer.h"

namespace vknorm::plugin {
namespace {

constexpr int kMaskOfVulkan = 16;

/// ncnn has no GPU version of the first two, nor in older releases of the last.
constexpr std::array<int, 3> kTakenFromTheCpu = {type::MVN, type::Power, type::Reduction};

/// A replay goes back along the layers that make a constant.
constexpr int kMaxConstantDepth = 8;

// ncnn is often built without RTTI. In every C++ ABI that it runs on, an object begins with its vtable's
// address.
const void* class_of(const ncnn::Layer* layer) {
  const void* table = nullptr;
  if (layer != nullptr) std::memcpy(&table, static_cast<const void*>(layer), sizeof table);
  return table;
}

/// Older releases load a layer with the wrong number of blobs, and all of them do unless it has one.
bool has_usual_blobs(const ncnn::Layer& layer, const Attributes& attributes) {
  size_t bottoms = 1;
  if (layer.typeindex == type::MemoryData) bottoms = 0;
  if (layer.typeindex == type::Eltwise || (layer.typeindex == type::BinaryOp && attributes.whole(1) == 0))
    bottoms = 2;
  if (layer.typeindex == type::RotaryEmbed) bottoms = 3;
  return layer.bottoms.size() == bottoms &&
         (layer.typeindex == type::Split ? !layer.tops.empty() : layer.tops.size() == 1);
}

class Lifter {
 public:
  explicit Lifter(ncnn::Net& net) : net_(net) {
    graph_.net = &net;
    graph_.nodes.resize(net.layers().size());
    graph_.edges.resize(net.blobs().size());
  }

  Graph run(const AttributeSource& source, const std::vector<int>& keep, const Disabled& disabled) {
    for (const int blob : keep) graph_.edges[blob].kept = true;
    connect();
    for (Node& node : graph_.nodes) identify(node, source);
    move_unit_axes(net_, graph_, disabled);
    for (Node& node : graph_.nodes) {
      if (!node.layer->support_vulkan && std::ranges::count(kTakenFromTheCpu, node.type) == 0)
        node.type = kOpaque;
      trace_constant(node);
      trace_sums(node);
    }
    return std::move(graph_);
  }

 private:
  void connect() {
    std::vector<int> writers(graph_.edges.size());
    for (int index = 0; Node & node : graph_.nodes) {
      node.index = index++;
      node.layer = net_.layers()[node.index];
      for (const int bottom : node.layer->bottoms) graph_.edges[bottom].readers.push_back(node.index);
      for (const int top : node.layer->tops) {
        Edge& edge = graph_.edges[top];
        edge.producer = ++writers[top] == 1 && edge.readers.empty() ? node.index : -1;
        if (const ncnn::Mat& hint = net_.blobs()[top].shape; hint.total() > 0)
          edge.sizes = BlobShape(hint).sizes();
      }
    }
  }

  void identify(Node& node, const AttributeSource& source) {
    const ncnn::Layer& layer = *node.layer;
    const auto is_its_own = [&](int top) { return graph_.edges[top].producer == node.index; };
    if ((layer.featmask & kMaskOfVulkan) != 0 || !std::ranges::all_of(layer.tops, is_its_own)) return;
    std::optional<Attributes> attributes;
    if (NormLayer::from(node.layer) != nullptr) {
      attributes.emplace();
    } else if (layer.bottoms.size() <= 3 && !layer.tops.empty()) {
      const auto [verdict, is_new] = stock_.try_emplace({layer.typeindex, class_of(&layer)});
      if (is_new) verdict->second = is_stock(layer);
      if (verdict->second) attributes = source(layer, static_cast<size_t>(node.index));
    }
    if (!attributes || !has_usual_blobs(layer, *attributes)) return;
    node.type = layer.typeindex;
    node.attributes = *std::move(attributes);
  }

  void trace_constant(const Node& node) {
    int constant = node.index;
    int depth = 0;
    Result<Dims> sizes = Dims();
    if (node.type == type::MemoryData) {
      sizes = sizes_of_memory_data(node);
    } else if ((node.type == type::Split || is_reshape(node)) && graph_.is_constant(node.bottom())) {
      const Edge& source = graph_.edges[node.bottom()];
      constant = source.constant;
      depth = depths_[node.bottom()] + 1;
      sizes = node.type == type::Split ? source.sizes : reshaped(node, source.sizes);
    }
    if (!sizes.ok() || sizes->rank() == 0 || depth > kMaxConstantDepth) return;
    for (const int top : node.layer->tops) {
      if (graph_.edges[top].kept) continue;
      graph_.edges[top].constant = constant;
      graph_.edges[top].sizes = *sizes;
      depths_[top] = depth;
    }
  }

  void trace_sums(const Node& node) {
    int latest = -1;
    for (const int bottom : node.layer->bottoms) {
      const bool is_untraced = graph_.edges[bottom].producer < 0 && net_.blobs()[bottom].producer >= 0;
      latest = std::max(latest, is_untraced ? INT32_MAX : graph_.edges[bottom].latest_sum);
    }
    const bool moves_a_sum = (is_view(node) || node.type == type::Split) && holds_sum_[node.bottom()];
    if (moves_a_sum && node.type == type::Split) latest = std::max(latest, node.index);
    const BinaryOp op = binary_op_of(node);
    for (const int top : node.layer->tops) {
      graph_.edges[top].latest_sum = latest;
      holds_sum_[top] = moves_a_sum || op == BinaryOp::add || op == BinaryOp::subtract;
    }
  }

  ncnn::Net& net_;
  Graph graph_;
  std::map<std::pair<int, const void*>, bool> stock_;
  std::vector<int> depths_ = std::vector<int>(net_.blobs().size());
  std::vector<bool> holds_sum_ = std::vector<bool>(net_.blobs().size());
};

}  // namespace

std::optional<float> Graph::number_of(int blob) const {
  if (!is_number(blob) || weights_of(blob).host().empty()) return std::nullopt;
  return weights_of(blob).host()[0][0];
}

std::string Graph::name_of(int blob) const {
  const std::string& name = net->blobs()[blob].name;
  return name.empty() ? std::to_string(blob) : name;
}

bool is_stock(const ncnn::Layer& layer) {
  const auto has_class_of = [&](ncnn::Layer* created) {
    return class_of(std::unique_ptr<ncnn::Layer>(created).get()) == class_of(&layer);
  };
  return has_class_of(ncnn::create_layer_vulkan(layer.typeindex)) ||
         has_class_of(ncnn::create_layer_cpu(layer.typeindex));
}

Graph lift(ncnn::Net& net, const AttributeSource& source, const std::vector<int>& keep,
           const Disabled& disabled) {
  return Lifter(net).run(source, keep, disabled);
}

}  // namespace vknorm::plugin
