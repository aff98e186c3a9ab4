// A net is lifted into nodes, patterns grow a fusion around each norm, and the net is rewired to run those.
#pragma once

#include "ncnn/layers/fused_layer.h"
#include "vknorm/ncnn.h"

namespace vknorm::plugin {

/// The parameters of one of ncnn's own layers, under its ids and in its types. Absent if they are not known.
using Attributes = std::optional<ncnn::ParamDict>;
using AttributeSource = std::function<Attributes(const ncnn::Layer&)>;

/// The source for a net whose .param file is gone.
Attributes probe_attributes(const ncnn::Layer& layer);

struct Node {
  int index = 0;
  ncnn::Layer* layer = nullptr;
  Attributes attributes;   ///< No pattern takes a node without them.
  Node* before = nullptr;  ///< Writes its first input, which nothing else reads.
  Node* after = nullptr;   ///< Alone reads its first output.
  bool absorbed = false;
};

/// Whether `layer` is ncnn's own layer of its type, and not one that was put in its place.
bool is_stock(const ncnn::Layer& layer);

/// A node for each layer. The program counts as a reader of the blobs in `keep`.
std::vector<Node> lift(const ncnn::Net& net, const AttributeSource& source, const std::vector<int>& keep);

/// Layers that a fusion can absorb, on either side of those that it has.
struct Pattern {
  const char* prefix;  ///< Of the fusion's name.
  const char* suffix;
  std::vector<int> before;  ///< Layer types, in the order in which they run.
  std::vector<int> after;

  /// Given their nodes, in that order, adds what they do to `call`. False if no call can do it.
  bool (*absorb)(const std::vector<Node*>& nodes, Call& call);
};

/// Each is tried once on each norm, in this order. At run time the last to match is the first to give way.
std::vector<Pattern> patterns();

std::vector<Fusion> fuse(ncnn::Net& net, std::vector<Node> nodes);

}  // namespace vknorm::plugin
