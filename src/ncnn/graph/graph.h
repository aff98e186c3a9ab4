// A net as nodes and edges, with what is known of each before it runs.
#pragma once

#include <set>

#include "ncnn/graph/attributes.h"
#include "ncnn/layers/stand_in.h"

namespace vknorm::plugin {

/// Node::type of a layer that no fusion may touch.
constexpr int kOpaque = -1;

struct Node {
  int index = 0;
  ncnn::Layer* layer = nullptr;
  int type = kOpaque;  ///< Else its ncnn::LayerType, and it has the blobs that this type takes.
  Attributes attributes;
  const WeightTap* tap = nullptr;  ///< Set for a layer whose weights a fusion reads.
  int owner = -1;                  ///< The index of the last layer of the norm whose fusion has it.

  int bottom(size_t position = 0) const { return layer->bottoms[position]; }
  int top() const { return layer->tops[0]; }
  bool is_free() const { return type != kOpaque && owner < 0; }
};

/// Whether their feature masks agree, but for fp16 arithmetic, which a fusion never uses.
inline bool run_alike(const Node& first, const Node& second) {
  return (first.layer->featmask | 1) == (second.layer->featmask | 1);
}

/// A blob.
struct Edge {
  int producer = -1;         ///< -1 unless exactly one layer writes it, before any reads it.
  std::vector<int> readers;  ///< Once for each time that it is read.
  bool kept = false;
  int constant = -1;  ///< The MemoryData whose values it has, in their order.
  Dims sizes;         ///< Of a constant, or from a shape hint.

  /// The last layer on which it depends that may pass a fusion's sum on. A fusion runs when its sum is asked
  /// for, so what it reads must not depend on that, or on a later one.
  int latest_sum = -1;
};

struct Graph {
  const ncnn::Net* net = nullptr;
  std::vector<Node> nodes;
  std::vector<Edge> edges;
  std::vector<int> moved;  ///< The layers that now run on the GPU.

  const Node* producer(int blob) const {
    return edges[blob].producer < 0 ? nullptr : &nodes[edges[blob].producer];
  }

  bool is_constant(int blob) const { return edges[blob].constant >= 0; }
  bool is_number(int blob) const { return is_constant(blob) && element_count(edges[blob].sizes) == 1; }

  /// After load_model, for a constant that a fusion reads.
  const Weights& weights_of(int blob) const { return nodes[edges[blob].constant].tap->weights(); }
  std::optional<float> number_of(int blob) const;

  /// For messages.
  std::string name_of(int blob) const;
};

/// The names of the patterns and takeovers that are turned off.
using Disabled = std::set<std::string, std::less<>>;

/// Whether `layer` is ncnn's own layer of its type, and not one that was put in its place.
bool is_stock(const ncnn::Layer& layer);

/// Also moves the ExpandDims and Squeeze layers that `source` knows to the GPU. The program counts as a
/// reader of the blobs in `keep`.
Graph lift(ncnn::Net& net, const AttributeSource& source, const std::vector<int>& keep,
           const Disabled& disabled);

}  // namespace vknorm::plugin
