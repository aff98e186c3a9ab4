// A net as nodes and edges, with what is known of each before it runs.
#pragma once

#include <set>

#include "ncnn/graph/attributes.h"
#include "ncnn/layers/gpu_layer.h"
#include "vknorm/ncnn.h"

namespace vknorm::plugin {

/// Node::type of a layer that no fusion may touch.
constexpr int kOpaque = -1;

/// The most that a layer in a fusion can have. Only a Concat or an Eltwise has more than three.
constexpr size_t kMaxInputs = 8;

struct KnownType {
  int type;
  const char* name;
  std::vector<int> parameters;  ///< A layer that has any other id is left to ncnn.
};

struct Node {
  int index = 0;
  ncnn::Layer* layer = nullptr;  ///< As it was loaded, also once another has taken its place in the net.
  int type = kOpaque;            ///< Its ncnn::LayerType, if the plugin understands its parameters and blobs.
  Attributes attributes;
  bool is_foreign = true;            ///< It is the app's own layer.
  const Weights* weights = nullptr;  ///< Set for a layer whose weights a fusion reads.
  int region = -1;              ///< The region that has claimed it, by the index of that region's anchor.
  bool is_in_chain = false;     ///< It is one of several layers that together spell a norm.
  bool is_fp32 = false;         ///< A Reduction, Pooling or MatMul whose result is fp32 (placement.cpp).
  bool reduces_pixels = false;  ///< It may sum over an image's pixels, so its result depends on the tile.
  size_t main_input = 0;        ///< The bottom that a fusion follows, where it has several.

  int bottom(size_t position = 0) const { return layer->bottoms[position]; }
  int top() const { return layer->tops[0]; }
  bool is_unclaimed() const { return type != kOpaque && region < 0; }

  /// Whether the plugin can run it on the GPU just as its net would. Original knows only some feature masks.
  /// Programs find a net's KV caches through the bottoms of its attention layers, so those must stay visible.
  bool can_be_replaced() const {
    const bool is_attention = layer->typeindex == type::SDPA || layer->typeindex == type::MultiHeadAttention;
    const bool has_cache = is_attention && layer->tops.size() > 1;
    return !is_foreign && !has_cache && layer->support_vulkan && (layer->featmask & ~7) == 0;
  }

  /// Stock ncnn runs it on the CPU, and the plugin on the GPU.
  bool is_moved() const { return type != kOpaque && !layer->support_vulkan; }
};

/// Whether their feature masks agree, but for fp16 arithmetic, which a fusion never uses.
inline bool run_alike(const Node& first, const Node& second) {
  return (first.layer->featmask | 1) == (second.layer->featmask | 1);
}

/// A blob.
struct Edge {
  int producer = -1;
  std::vector<int> readers;  ///< Once for each time that it is read.
  bool kept = false;         ///< LoadOptions::keep names it, so no fusion goes across it.
  /// The MemoryData whose values it has, in their order, unless the app feeds others.
  int constant = -1;
  Dims sizes;                ///< Of a constant, or from a shape hint.
  bool is_unpacked = false;  ///< Its reader wants it so.
  bool is_fp32 = false;      ///< Its reader takes it in fp32, whatever the net's type.
};

struct Graph {
  const ncnn::Net* net = nullptr;
  std::vector<Node> nodes;  ///< Each comes after those whose blobs it reads.
  std::vector<Edge> edges;
  std::vector<LeftNorm> left;

  const Node* producer(int blob) const {
    return edges[blob].producer < 0 ? nullptr : &nodes[edges[blob].producer];
  }

  /// Null if the blob has no reader, or several. The app counts as a reader of a kept blob.
  const Node* sole_reader(int blob) const {
    return !edges[blob].kept && edges[blob].readers.size() == 1 ? &nodes[edges[blob].readers[0]] : nullptr;
  }

  /// The blob of which this one is a copy, through any number of Splits.
  int source_of(int blob) const;

  /// Whether its only reader is a Reshape that takes nothing from it but its sizes.
  bool only_lends_sizes(int blob) const {
    const Node* reader = sole_reader(blob);
    return reader != nullptr && reader->type == type::Reshape && reader->bottom() != blob;
  }

  bool is_constant(int blob) const { return edges[blob].constant >= 0; }
  bool is_number(int blob) const { return is_constant(blob) && element_count(edges[blob].sizes) == 1; }

  /// After load_model, for a constant that a fusion reads. Empty unless the model has floats for it.
  const Weights& weights_of(int blob) const { return *nodes[edges[blob].constant].weights; }

  /// Keeps fusions away from the node, and reports why.
  void leave(Node& node, const std::string& reason);

  /// For messages.
  std::string name_of(int blob) const;
};

/// LoadOptions::disable.
using Disabled = std::set<std::string, std::less<>>;

/// Null unless the plugin knows that type of layer.
const KnownType* find_known_type(int type_index);

/// The name of a type of layer that the plugin knows.
inline const char* name_of_type(int type_index) {
  return find_known_type(type_index)->name;
}

/// Whether a layer of this type is a norm by itself.
bool is_norm_layer(int type_index);

/// The graph of a net that has just loaded from `transcript`. It also puts NormLayers in the place of ncnn's
/// four norms. The app counts as a reader of the blobs in `keep`.
Graph lift(ncnn::Net& net, const Transcript& transcript, const std::vector<int>& keep,
           const Disabled& disabled, const Registration& registration);

/// Decides which of the layers that ncnn runs on the CPU move to the GPU, once the chains have claimed
/// theirs. The others become opaque.
void choose_moved_layers(Graph& graph);

/// Then decides which layers and blobs are in fp32, and which blobs are unpacked.
void choose_storage(Graph& graph);

}  // namespace vknorm::plugin
