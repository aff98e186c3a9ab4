// Net runs whichever layer a blob names as its producer. So a fusion is one more layer at the end of the net,
// which becomes the producer of its chain's results; the chain stays as it is, and loads its weights in turn.
#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ncnn/fused_layer.h"
#include "ncnn/stock_layers.h"
#include "vknorm/ncnn.h"

namespace vknorm {
namespace plugin {
namespace {

constexpr int kNone = -1;

/// Neither a built-in type nor a custom one, so that Net simply deletes the layer.
constexpr int kAppendedType = ncnn::LayerType::CustomBit - 1;

/// A chain as it grows outwards from its norm.
struct Match {
  Chain chain;
  Fusion fusion;
  std::vector<int> sum_blobs;  ///< The Split's other tops.
};

const char* name_of(Activation activation) {
  if (activation == Activation::silu) return "Swish";
  return activation == Activation::relu ? "ReLU" : "GELU";
}

/// Becomes the producer of the blobs inside a fusion. The chain's own layers would use up the fusion's input.
class FusedAway : public ncnn::Layer {
 public:
  using ncnn::Layer::forward;
  int forward(const std::vector<ncnn::Mat>& /*inputs*/, std::vector<ncnn::Mat>& /*outputs*/,
              const ncnn::Option& /*opt*/) const override {
    log_error("blob " + name + " is inside a fusion; to extract it, name it in the call of fuse_layers");
    return -1;
  }
};

class Fuser {
 public:
  Fuser(ncnn::Net& net, const std::vector<std::string>& keep) : net_(&net), readers_(net.blobs().size()) {
    for (const ncnn::Layer* layer : net.layers()) {
      for (const int bottom : layer->bottoms) ++readers_[static_cast<size_t>(bottom)];
    }
    for (size_t index = 0; index < readers_.size(); ++index) {
      if (std::ranges::count(keep, net.blobs()[index].name) != 0) ++readers_[index];
    }
  }

  std::optional<Fusion> fuse_around(int index) {
    const NormLayer* norm = NormLayer::from(net_->layers()[static_cast<size_t>(index)]);
    // On the CPU a fusion would save nothing.
    if (norm == nullptr || norm->vkdev == nullptr || !is_free(index, *norm)) return std::nullopt;
    Match match = {.chain = {.norm = norm, .dims_over_channels = {}},
                   .fusion = {.layers = {index}, .pattern = norm->kind_name()},
                   .sum_blobs = {}};
    match_permutes(match);
    match_add(match);
    match_activation(match);
    if (match.fusion.layers.size() == 1) return std::nullopt;
    install(match);
    return match.fusion;
  }

 private:
  const ncnn::Layer& layer(int index) const { return *net_->layers()[static_cast<size_t>(index)]; }
  ncnn::Blob& blob(int index) const { return net_->mutable_blobs()[static_cast<size_t>(index)]; }
  bool has_one_reader(int blob_index) const { return readers_[static_cast<size_t>(blob_index)] == 1; }

  /// Whether a layer is in no fusion yet, and runs on the GPU with the same features as `norm`.
  bool is_free(int index, const NormLayer& norm) const {
    if (index == kNone) return false;
    const ncnn::Layer& candidate = layer(index);
    return candidate.support_vulkan && candidate.featmask == norm.featmask && !candidate.bottoms.empty() &&
           !candidate.tops.empty() && std::ranges::count(absorbed_, index) == 0;
  }

  /// The free layer that writes the input of layer `index`, if nothing else reads that; else kNone.
  int before(int index, const NormLayer& norm) const {
    const int input = layer(index).bottoms[0];
    return has_one_reader(input) && is_free(blob(input).producer, norm) ? blob(input).producer : kNone;
  }

  /// The free layer that alone reads the output of layer `index`; else kNone.
  int after(int index, const NormLayer& norm) const {
    const int output = layer(index).tops[0];
    return has_one_reader(output) && is_free(blob(output).consumer, norm) ? blob(output).consumer : kNone;
  }

  void match_permutes(Match& match) const {
    const NormLayer& norm = *match.chain.norm;
    const int middle = match.fusion.layers[0];
    const int first = before(middle, norm);
    const int second = after(middle, norm);
    if (!norm.normalizes_rows() || first == kNone || second == kNone) return;
    const int hinted_dims = blob(layer(first).bottoms[0]).shape.dims;
    for (int dims = 1; dims <= 4; ++dims) {
      match.chain.dims_over_channels[static_cast<size_t>(dims)] =
          (hinted_dims == 0 || hinted_dims == dims) &&
          moves_channels_last_and_back(layer(first), layer(second), dims);
    }
    if (match.chain.dims_over_channels.none()) return;
    match.chain.permute_before = &layer(first);
    match.chain.permute_after = &layer(second);
    match.fusion = {.layers = {first, middle, second},
                    .pattern = "Permute+" + match.fusion.pattern + "+Permute"};
  }

  bool hints_show_broadcast(const ncnn::Layer& add) const {
    const ncnn::Mat& a = blob(add.bottoms[0]).shape;
    const ncnn::Mat& b = blob(add.bottoms[1]).shape;
    return a.dims != 0 && b.dims != 0 && !BlobShape(a).same_sizes(BlobShape(b));
  }

  void match_add(Match& match) const {
    const NormLayer& norm = *match.chain.norm;
    std::vector<int>& layers = match.fusion.layers;
    const int previous = before(layers.front(), norm);
    const bool split = previous != kNone && is_stock(layer(previous), ncnn::LayerType::Split);
    const int add = split ? before(previous, norm) : previous;
    if (add == kNone || !is_add(layer(add)) || hints_show_broadcast(layer(add))) return;
    if (split) {
      match.sum_blobs = layer(previous).tops;
      std::erase(match.sum_blobs, layer(layers.front()).bottoms[0]);
      layers.insert(layers.begin(), previous);
    }
    layers.insert(layers.begin(), add);
    match.chain.add = &layer(add);
    match.fusion.pattern.insert(0, split ? "Add+Split+" : "Add+");
  }

  void match_activation(Match& match) const {
    const int next = after(match.fusion.layers.back(), *match.chain.norm);
    if (next == kNone) return;
    const std::optional<Activation> activation = activation_of(layer(next));
    if (!activation) return;
    match.chain.activation_layer = &layer(next);
    match.chain.activation = *activation;
    match.fusion.layers.push_back(next);
    match.fusion.pattern += std::string("+") + name_of(*activation);
  }

  void install(const Match& match) {
    const ncnn::Layer& first = layer(match.fusion.layers.front());
    auto fused = std::make_unique<FusedLayer>(match.chain);
    fused->type = match.fusion.pattern;
    fused->name = match.chain.norm->name;
    fused->bottoms = first.bottoms;
    fused->bottom_shapes = first.bottom_shapes;
    fused->tops = {layer(match.fusion.layers.back()).tops[0]};
    fused->tops.insert(fused->tops.end(), match.sum_blobs.begin(), match.sum_blobs.end());

    for (const int index : match.fusion.layers) {
      for (const int top : layer(index).tops) {
        if (std::ranges::count(fused->tops, top) != 0) continue;
        auto refusal = std::make_unique<FusedAway>();
        refusal->name = blob(top).name;
        refusal->tops = {top};
        append(std::move(refusal));
      }
    }
    append(std::move(fused));
    absorbed_.insert(absorbed_.end(), match.fusion.layers.begin(), match.fusion.layers.end());
  }

  void append(std::unique_ptr<ncnn::Layer> producer) {
    const int index = static_cast<int>(net_->layers().size());
    producer->typeindex = kAppendedType;
    for (const int top : producer->tops) blob(top).producer = index;
    net_->mutable_layers().push_back(producer.release());
    absorbed_.push_back(index);
  }

  ncnn::Net* net_;
  std::vector<int> readers_;  ///< Of each blob, the program included.
  std::vector<int> absorbed_;
};

/// Why nothing may be fused, or an empty string.
std::string obstacle(const ncnn::Net& net, const std::vector<std::string>& keep) {
  if (net.layers().empty() || std::ranges::count(net.layers(), nullptr) != 0) {
    return "call it after load_param has succeeded";
  }
  if (std::ranges::any_of(net.layers(), NormLayer::is_norm_type, &ncnn::Layer::typeindex) &&
      std::ranges::none_of(net.layers(), GpuLayer::from)) {
    return "call register_layers before load_param";
  }
  for (ncnn::Layer* layer : net.layers()) {
    const GpuLayer* ours = GpuLayer::from(layer);
    if (ours != nullptr && ours->backend() != nullptr) return "call it before load_model";
    if (layer->typeindex == kAppendedType) return "the net has been fused already";
  }
  for (const std::string& name : keep) {
    if (std::ranges::count(net.blobs(), name, &ncnn::Blob::name) == 0) return "the net has no blob " + name;
  }
  return {};
}

}  // namespace
}  // namespace plugin

std::vector<Fusion> fuse_layers(ncnn::Net& net, const std::vector<std::string>& keep) {
  std::vector<Fusion> fusions;
  if (const std::string obstacle = plugin::obstacle(net, keep); !obstacle.empty()) {
    plugin::log_error("fuse_layers did nothing: " + obstacle);
    return fusions;
  }
  plugin::Fuser fuser(net, keep);
  const int layer_count = static_cast<int>(net.layers().size());
  for (int index = 0; index < layer_count; ++index) {
    if (std::optional<Fusion> fusion = fuser.fuse_around(index)) fusions.push_back(*std::move(fusion));
  }
  return fusions;
}

}  // namespace vknorm
