#pragma once

#include <functional>

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// Net deletes it without asking a destroyer, and hands it any blob as it is.
inline void make_hidden(ncnn::Layer& layer) {
  take_any_gpu_blob(layer);
  layer.one_blob_only = false;
  layer.featmask = 0;
  layer.typeindex = kAppendedType;
  layer.type = "vknorm";
}

/// A layer that the plugin appends to a net, and that records nothing. A signal has no bottoms, and runs an
/// action when the net is on the GPU. A relay gives all its tops its one bottom, which may have a signal on
/// either side.
struct HiddenLayer final : ncnn::Layer {
  using Action = std::function<void(GpuBlobs& tops, const ncnn::VkCompute&, const ncnn::Option&)>;

  explicit HiddenLayer(Action given) : action(std::move(given)) { make_hidden(*this); }

  using Layer::forward;
  int forward(const GpuBlobs& in, GpuBlobs& out, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override {
    action ? action(out, cmd, opt) : void(std::ranges::fill(out, in[in.size() / 2]));
    return 0;
  }

  int forward(const HostBlobs& in, HostBlobs& out, const ncnn::Option& /*opt*/) const override {
    if (!action) std::ranges::fill(out, in[in.size() / 2]);
    return 0;
  }

  Action action;  ///< Null for a relay.
};

/// A blob that Net counts as present, so that it neither computes nor uploads it, but that has no memory.
inline ncnn::VkMat placeholder() {
  return {0, static_cast<ncnn::VkBufferMemory*>(nullptr), sizeof(float), nullptr};
}

}  // namespace vknorm::plugin
