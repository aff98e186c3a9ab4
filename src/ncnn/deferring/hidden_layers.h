// The layers that the plugin appends to a net. They record nothing.
#pragma once

#include <functional>

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// Net deletes it without asking a destroyer, and hands it any blob as it is.
inline void make_hidden(ncnn::Layer& layer) {
  take_any_gpu_blob(layer);
  layer.one_blob_only = false;
  layer.typeindex = kAppendedType;
  layer.type = "vknorm";
}

/// Runs an action on the GPU's path, and does nothing on the CPU's.
class Signal final : public ncnn::Layer {
 public:
  using Action =
      std::function<void(std::vector<ncnn::VkMat>& tops, const ncnn::VkCompute&, const ncnn::Option&)>;

  explicit Signal(Action action) : action_(std::move(action)) { make_hidden(*this); }

  using Layer::forward;
  int forward(const std::vector<ncnn::VkMat>& /*bottoms*/, std::vector<ncnn::VkMat>& outputs,
              ncnn::VkCompute& cmd, const ncnn::Option& opt) const override {
    action_(outputs, cmd, opt);
    return 0;
  }
  int forward(const std::vector<ncnn::Mat>&, std::vector<ncnn::Mat>&, const ncnn::Option&) const override {
    return 0;
  }

 private:
  Action action_;
};

/// Gives all its tops the bottom at `position`.
class Relay final : public ncnn::Layer {
 public:
  explicit Relay(size_t position = 0) : position_(position) { make_hidden(*this); }

  using Layer::forward;
  int forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs,
              ncnn::VkCompute& /*cmd*/, const ncnn::Option& /*opt*/) const override {
    std::ranges::fill(outputs, inputs[position_]);
    return 0;
  }
  int forward(const std::vector<ncnn::Mat>& inputs, std::vector<ncnn::Mat>& outputs,
              const ncnn::Option& /*opt*/) const override {
    std::ranges::fill(outputs, inputs[position_]);
    return 0;
  }

 private:
  size_t position_;
};

/// A blob that Net counts as present, so that it neither computes nor uploads it, but that has no memory.
inline ncnn::VkMat placeholder() {
  ncnn::VkMat blob;
  blob.dims = 1;
  return blob;
}

}  // namespace vknorm::plugin
