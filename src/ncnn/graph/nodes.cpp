#include <cstring>

#include "ncnn/graph/graph.h"

namespace vknorm::plugin {

// ncnn is often built without RTTI. In every C++ ABI that it runs on, an object begins with its vtable's
// address.
bool is_stock(const ncnn::Layer& layer) {
  const auto has_class_of = [&](ncnn::Layer* created) {
    const std::unique_ptr<ncnn::Layer> owner(created);
    return created != nullptr &&
           std::memcmp(static_cast<const void*>(&layer), static_cast<void*>(created), sizeof(void*)) == 0;
  };
  return has_class_of(ncnn::create_layer_vulkan(layer.typeindex)) ||
         has_class_of(ncnn::create_layer_cpu(layer.typeindex));
}

std::vector<Node> lift(const ncnn::Net& net, const AttributeSource& source, const std::vector<int>& keep) {
  std::vector<int> readers(net.blobs().size());
  for (const int blob : keep) ++readers[blob];
  for (const ncnn::Layer* layer : net.layers()) {
    for (const int bottom : layer->bottoms) ++readers[bottom];
  }

  std::vector<Node> nodes(net.layers().size());
  const auto across = [&](int blob, int ncnn::Blob::*end) {
    const int index = net.blobs()[blob].*end;
    return readers[blob] == 1 && index >= 0 ? &nodes[index] : nullptr;
  };
  for (int index = 0; Node & node : nodes) {
    node.index = index++;
    node.layer = net.layers()[node.index];
    const ncnn::Layer& layer = *node.layer;
    // Older releases load a layer with the wrong number of blobs.
    const bool is_single = layer.bottoms.size() == 1 && layer.tops.size() == 1;
    if (layer.bottoms.empty() || layer.tops.empty() || (layer.one_blob_only && !is_single)) continue;
    if (is_stock(layer)) node.attributes = source(layer);
    node.before = across(layer.bottoms[0], &ncnn::Blob::producer);
    node.after = across(layer.tops[0], &ncnn::Blob::consumer);
  }
  return nodes;
}

}  // namespace vknorm::plugin
