#include "ncnn/graph/graph.h"

#include <cstring>
#include <map>

#include "ncnn/graph/elementwise.h"
#include "ncnn/graph/meanings.h"
#include "ncnn/layers/extraction.h"
#include "ncnn/layers/norm_layer.h"
#include "ncnn/layers/params.h"

namespace vknorm::plugin {
namespace {

constexpr int kMaskOfVulkan = 16;

/// A fusion reads its constants in fp32, from a copy of their own. So that those copies do not add much to a
/// net's memory, only its smallest MemoryData layers count as constants, up to this many values in all.
constexpr int64_t kMaxConstantValues = 1 << 20;

// ncnn is often built without RTTI. In every C++ ABI that it runs on, an object begins with its vtable's
// address.
const void* class_of(const ncnn::Layer* layer) {
  const void* table = nullptr;
  if (layer != nullptr) std::memcpy(&table, static_cast<const void*>(layer), sizeof table);
  return table;
}

/// Whether `layer` is ncnn's own layer of its type, and not one that was put in its place.
bool is_stock(const ncnn::Layer& layer) {
  const auto has_class_of = [&](ncnn::Layer* created) {
    return class_of(std::unique_ptr<ncnn::Layer>(created).get()) == class_of(&layer);
  };
  return has_class_of(ncnn::create_layer_vulkan(layer.typeindex)) ||
         has_class_of(ncnn::create_layer_cpu(layer.typeindex));
}

/// Older releases load a layer with the wrong number of blobs, and all of them do unless it has one.
bool has_usual_blobs(const ncnn::Layer& layer, const Attributes& attributes) {
  const int kind = layer.typeindex;
  const bool is_binary = kind == type::MatMul || (kind == type::BinaryOp && attributes.whole(1) == 0);
  size_t bottoms = is_binary ? 2 : (kind == type::RotaryEmbed ? 3 : (kind == type::MemoryData ? 0 : 1));
  if (kind == type::Concat || kind == type::Eltwise)
    bottoms = std::clamp<size_t>(layer.bottoms.size(), 2, kMaxInputs);
  if (kind == type::Reshape && !layer.one_blob_only) bottoms = 2;  // The second only lends its sizes.
  return layer.bottoms.size() == bottoms &&
         (kind == type::Split || kind == type::Slice ? !layer.tops.empty() : layer.tops.size() == 1);
}

/// A Reshape may move elements between the items of a batch, or have the size of one, as in "0n".
bool involves_batch(const ncnn::Layer& layer, const Attributes& attributes) {
  if (layer.typeindex != type::Reshape) return false;
  constexpr int kNoAxis = 233;
  const auto names_batch = [](char blob, char axis) { return blob >= '0' && blob <= '9' && axis == 'n'; };
  const std::string expression = attributes.text(6);
  return attributes.whole(12, kNoAxis) != kNoAxis || attributes.whole(13, kNoAxis) != kNoAxis ||
         std::ranges::adjacent_find(expression, names_batch) != expression.end();
}

/// Nothing says which axes hold the pixels, so a Reduction counts if it takes several.
bool reduces_pixels(int kind, const Attributes& given) {
  if (kind == type::Reduction) return given.whole(1, 1) != 0 || given.list(3).size() > 1;
  return kind == type::GroupNorm || kind == type::InstanceNorm || kind == type::MVN ||
         (kind == type::Normalize && given.whole(0) != 0) || (kind == type::Pooling && given.whole(4) != 0);
}

class Lifter {
 public:
  Lifter(ncnn::Net& net, const Disabled& disabled, const Registration& registration)
      : net_(net), disabled_(disabled), registration_(registration) {
    graph_.net = &net;
    graph_.nodes.resize(net.layers().size());
    graph_.edges.resize(net.blobs().size());
  }

  Graph run(const Transcript& transcript, const std::vector<int>& keep) {
    for (const int blob : keep) graph_.edges[blob].kept = true;
    connect();
    transcript.replay(net_, [&](size_t index, const ncnn::ParamDict& parameters) {
      Node& node = graph_.nodes[index];
      const std::string objection = identify(node, parameters);
      if (!objection.empty() && is_norm_layer(node.layer->typeindex)) graph_.leave(node, objection);
    });
    find_constants();
    return std::move(graph_);
  }

 private:
  void connect() {
    for (int index = 0; Node & node : graph_.nodes) {
      node.index = index++;
      node.layer = net_.layers()[node.index];
      for (const int bottom : node.layer->bottoms) graph_.edges[bottom].readers.push_back(node.index);
      for (const int top : node.layer->tops) {
        Edge& edge = graph_.edges[top];
        // Only a binary file can give a blob two producers, or a reader before its producer.
        can_fuse_ &= edge.producer < 0 && edge.readers.empty();
        edge.producer = node.index;
        if (const ncnn::Mat& hint = net_.blobs()[top].shape; hint.total() > 0)
          edge.sizes = BlobShape(hint).sizes();
      }
    }
  }

  /// Gives the node its type, or says why not.
  std::string identify(Node& node, const ncnn::ParamDict& parameters) {
    const ncnn::Layer& layer = *node.layer;
    GpuLayer* registered = GpuLayer::from(node.layer);
    if (registered != nullptr) registered->register_again(registration_);
    node.is_foreign = registered == nullptr && !is_stock(layer);
    const KnownType* known = find_known_type(layer.typeindex);
    if (known == nullptr) return {};
    node.attributes.keep(parameters);
    node.reduces_pixels = reduces_pixels(layer.typeindex, node.attributes);
    if (node.is_foreign) return "it is the program's own layer";
    if (disabled_.contains(known->name)) return "it is turned off";
    if ((layer.featmask & kMaskOfVulkan) != 0) return "it runs on the CPU";
    const auto is_kept = [&](int blob) { return graph_.edges[blob].kept; };
    if (!layer.support_vulkan &&
        (std::ranges::any_of(layer.bottoms, is_kept) || std::ranges::any_of(layer.tops, is_kept)))
      return "it runs on the CPU, beside a kept blob";
    if (!has_usual_blobs(layer, node.attributes)) return "it has the wrong number of blobs";
    if (involves_batch(layer, node.attributes)) return "it involves the batch";

    std::string objection = unknown_parameter(parameters, known->parameters);
    if (objection.empty() && NormLayer::is_norm_type(layer.typeindex))
      objection = replace_norm(node, parameters);
    if (!objection.empty()) graph_.leave(node, objection);
    if (objection.empty() && can_fuse_) node.type = known->type;
    if (can_fuse_ || NormLayer::is_norm_type(known->type)) return {};
    return "vknorm cannot follow this release of ncnn, or the order of this file's layers";
  }

  /// Says why the norm stays ncnn's, if it does.
  std::string replace_norm(Node& node, const ncnn::ParamDict& parameters) {
    if (const NormLayer* registered = NormLayer::from(node.layer)) return registered->reason_for_leaving();
    auto ours = std::make_unique<NormLayer>(node.layer->typeindex, registration_);
    take_identity(*ours, *node.layer);
    if (const Status status = ours->configure(parameters); !status.ok()) return status.message();
    if (std::string reason = ours->reason_for_leaving(); !reason.empty()) return reason;
    // Where ncnn has no GPU version, ours counts as moved there, and runs on the CPU if an app could tell.
    ours->support_vulkan = node.layer->support_vulkan;
    delete std::exchange(node.layer, net_.mutable_layers()[node.index] = ours.release());
    return {};
  }

  void find_constants() {
    std::multimap<int64_t, const Node*> by_size;
    for (const Node& node : graph_.nodes) {
      const Dims sizes = node.type == type::MemoryData ? sizes_of_memory_data(node) : Dims();
      if (sizes.rank() > 0) by_size.emplace(element_count(sizes), &node);
    }
    for (int64_t total = 0; const auto& [count, node] : by_size) {
      total += count;
      if (total <= kMaxConstantValues) mark_constant(*node, node->index, sizes_of_memory_data(*node));
    }
    for (const Node& node : graph_.nodes) {
      if ((node.type != type::Split && !is_reshape(node)) || node.layer->bottoms.size() > 1 ||
          !graph_.is_constant(node.bottom()))
        continue;
      const Edge& source = graph_.edges[node.bottom()];
      const Result<Dims> sizes = node.type == type::Split ? source.sizes : reshaped(node, source.sizes);
      if (sizes.ok()) mark_constant(node, source.constant, *sizes);
    }
  }

  void mark_constant(const Node& node, int memory_data, const Dims& sizes) {
    for (const int top : node.layer->tops) {
      if (graph_.edges[top].kept || graph_.edges[top].readers.size() > 1) continue;
      graph_.edges[top].constant = memory_data;
      graph_.edges[top].sizes = sizes;
    }
  }

  ncnn::Net& net_;
  const Disabled& disabled_;
  const Registration& registration_;
  bool can_fuse_ = Extraction::is_within_reach(net_);
  Graph graph_;
};

}  // namespace

const KnownType* find_known_type(int type_index) {
  if (const Elementwise* elementwise = find_elementwise(type_index)) return &elementwise->layer;
  // Never destroyed, since the destructor of a static object may load a net.
  // clang-format off
  static const auto& types = *new std::vector<KnownType>{
      {type::Concat, "Concat", {0}},
      {type::Crop, "Crop", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 15, 19, 20, 21}},
      {type::ExpandDims, "ExpandDims", {3}},
      {type::Flatten, "Flatten", {}},
      {type::GLU, "GLU", {0}},
      {type::GroupNorm, "GroupNorm", {0, 1, 2, 3}},
      {type::InstanceNorm, "InstanceNorm", {0, 1, 2}},
      {type::LayerNorm, "LayerNorm", {0, 1, 2}},
      {type::MatMul, "MatMul", {0}},
      {type::MemoryData, "MemoryData", {0, 1, 2, 11, 21}},
      {type::MVN, "MVN", {0, 1, 2}},
      {type::Noop, "Noop", {}},
      {type::Normalize, "Normalize", {0, 1, 2, 3, 4, 9}},
      {type::Padding, "Padding", {0, 1, 2, 3, 4, 5, 6, 7, 8}},
      {type::Permute, "Permute", {0}},
      {type::Pooling, "Pooling", {0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 14, 15, 18}},
      {type::Reduction, "Reduction", {0, 1, 2, 3, 4, 5}},
      {type::Reshape, "Reshape", {0, 1, 2, 6, 11, 12, 13}},
      {type::RMSNorm, "RMSNorm", {0, 1, 2}},
      {type::RotaryEmbed, "RotaryEmbed", {0}},
      {type::Slice, "Slice", {0, 1, 2}},
      {type::Softmax, "Softmax", {0, 1}},
      {type::Split, "Split", {}},
      {type::Squeeze, "Squeeze", {0, 1, 2, 3, 11}},
      {type::Tile, "Tile", {0, 1, 2}},
  };
  // clang-format on
  const auto known = std::ranges::find(types, type_index, &KnownType::type);
  return known == types.end() ? nullptr : &*known;
}

int Graph::source_of(int blob) const {
  while (producer(blob) != nullptr && producer(blob)->type == type::Split) blob = producer(blob)->bottom();
  return blob;
}

void Graph::leave(Node& node, const std::string& reason) {
  node.type = kOpaque;
  left.push_back({node.index, name_of_type(node.layer->typeindex), reason});
  if (const NormLayer* registered = NormLayer::from(node.layer)) registered->leave_to_ncnn(reason);
}

std::string Graph::name_of(int blob) const {
  const std::string& name = net->blobs()[blob].name;
  return name.empty() ? std::to_string(blob) : name;
}

bool is_norm_layer(int type_index) {
  return NormLayer::is_norm_type(type_index) || type_index == type::Softmax ||
         type_index == type::Normalize || type_index == type::MVN;
}

Graph lift(ncnn::Net& net, const Transcript& transcript, const std::vector<int>& keep,
           const Disabled& disabled, const Registration& registration) {
  return Lifter(net, disabled, registration).run(transcript, keep);
}

}  // namespace vknorm::plugin
