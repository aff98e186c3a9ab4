// Net runs whichever layer a blob names as its producer. So a fusion is one more layer at the end of the net,
// which becomes the producer of its results; the layers in it stay as they are, and load their weights in
// turn.
#include "ncnn/graph/graph.h"

namespace vknorm::plugin {
namespace {

/// Becomes the producer of a blob inside a fusion, whose own layers would use up the fusion's input.
struct FusedAway : ncnn::Layer {
  using ncnn::Layer::forward;
  int forward(const std::vector<ncnn::Mat>& /*inputs*/, std::vector<ncnn::Mat>& /*outputs*/,
              const ncnn::Option& /*opt*/) const override {
    log_error("blob " + name + " is inside a fusion; to extract it, name it in the call of fuse_layers");
    return -1;
  }
};

/// Net stores all the tops of a layer that runs, over whatever the program has fed. So a fusion that may run
/// for the sake of its sum leaves its result in a new blob, and this passes that on only when it is asked
/// for.
struct Handover : ncnn::Layer {
  using ncnn::Layer::forward;
  int forward(const ncnn::Mat& input, ncnn::Mat& output, const ncnn::Option& /*opt*/) const override {
    output = input;
    return 0;
  }
  int forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& /*cmd*/,
              const ncnn::Option& /*opt*/) const override {
    output = input;
    return 0;
  }

  /// Net::input_names() and output_names() point into the first one's.
  std::vector<ncnn::Blob> former_blobs;
};

/// A norm and what it has absorbed so far.
struct Region {
  std::vector<Node*> nodes;
  Call call;
  GpuLayer* layer;  ///< Runs them.
  std::string name;
};

/// The net owns `layer` from here on. Returns its index.
int append(ncnn::Net& net, ncnn::Layer* layer) {
  layer->typeindex = kAppendedType;
  net.mutable_layers().push_back(layer);
  return static_cast<int>(net.layers().size()) - 1;
}

void append_producer(ncnn::Net& net, ncnn::Layer* layer, int top) {
  ncnn::Blob& blob = net.mutable_blobs()[top];
  layer->name = blob.name.empty() ? std::to_string(top) : blob.name;
  layer->tops = {top};
  blob.producer = append(net, layer);
}

/// Wraps the region's layer in one that also runs the pattern's layers, if they are there.
void grow(ncnn::Net& net, Region& region, const Pattern& pattern) {
  const auto suits = [&](const Node* node, int type) {
    return node != nullptr && node->attributes && !node->absorbed && node->layer->typeindex == type &&
           node->layer->support_vulkan && node->layer->featmask == region.layer->featmask;
  };
  std::vector<Node*> found;
  for (auto type = pattern.before.rbegin(); type != pattern.before.rend(); ++type) {
    found.insert(found.begin(), (found.empty() ? region.nodes : found).front()->before);
    if (!suits(found.front(), *type)) return;
  }
  for (const Node* last = region.nodes.back(); const int type : pattern.after) {
    last = found.emplace_back(last->after);
    if (!suits(last, type)) return;
  }
  Call call = region.call;
  if (!pattern.absorb(found, call)) return;

  std::vector<const ncnn::Layer*> layers;
  for (Node* node : found) {
    node->absorbed = true;
    layers.push_back(node->layer);
  }
  layers.insert(layers.begin() + std::ssize(pattern.before), region.layer);
  found.insert(found.begin() + std::ssize(pattern.before), region.nodes.begin(), region.nodes.end());
  region = {found, call, new FusedLayer(call, *region.layer, layers),
            pattern.prefix + region.name + pattern.suffix};
  region.layer->type = region.name;
  append(net, region.layer);
}

void hand_over(ncnn::Net& net, ncnn::Layer& fused, bool is_first) {
  auto* handover = new Handover;
  take_any_gpu_blob(*handover);
  std::vector<ncnn::Blob>& blobs = net.mutable_blobs();
  if (is_first) handover->former_blobs = std::exchange(blobs, std::vector(blobs));
  ncnn::Blob result = blobs[fused.tops[0]];
  append_producer(net, handover, fused.tops[0]);
  result.name = "fused " + handover->name;
  result.consumer = blobs[fused.tops[0]].producer;
  handover->bottoms = {fused.tops[0] = static_cast<int>(blobs.size())};
  blobs.push_back(result);
}

}  // namespace

std::vector<Fusion> fuse(ncnn::Net& net, std::vector<Node> nodes) {
  const std::vector<Pattern> table = patterns();
  const size_t loaded_blobs = net.blobs().size();
  std::vector<Fusion> fusions;
  for (Node& node : nodes) {
    NormLayer* norm = NormLayer::from(node.layer);
    // On the CPU a fusion would save nothing. In older releases, an int8 layer moves the whole net there.
    if (norm == nullptr || norm->vkdev == nullptr || !net.opt.use_vulkan_compute) continue;
    Region region = {.nodes = {&node}, .call = {.norm = norm}, .layer = norm, .name = norm->kind_name()};
    for (const Pattern& pattern : table) grow(net, region, pattern);
    if (region.layer == norm) continue;

    const int outermost = static_cast<int>(net.layers().size()) - 1;
    for (const int top : region.layer->tops) net.mutable_blobs()[top].producer = outermost;
    if (region.layer->tops.size() > 1) hand_over(net, *region.layer, net.blobs().size() == loaded_blobs);
    fusions.push_back({.layers = {}, .pattern = region.name});
    for (const Node* member : region.nodes) {
      fusions.back().layers.push_back(member->index);
      for (const int top : member->layer->tops) {
        if (net.blobs()[top].producer < outermost) append_producer(net, new FusedAway, top);
      }
    }
  }
  return fusions;
}

}  // namespace vknorm::plugin
