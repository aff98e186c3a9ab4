#pragma once

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// Takes the place of one of ncnn's layers in a net, and hands every call on to it.
class StandIn : public ncnn::Layer {
 public:
  // Not by Layer's copy constructor, which reads reserved flags that ncnn never sets.
  explicit StandIn(ncnn::Layer* stock) : stock_(stock) {
    const auto copy = [&](auto... fields) { ((this->*fields = stock->*fields), ...); };
    copy(&Layer::one_blob_only, &Layer::support_inplace, &Layer::support_vulkan,
         &Layer::support_vulkan_packing, &Layer::featmask, &Layer::vkdev, &Layer::typeindex, &Layer::type,
         &Layer::name, &Layer::bottoms, &Layer::tops, &Layer::bottom_shapes, &Layer::top_shapes);
  }

  int load_model(const ncnn::ModelBin& model) override { return stock_->load_model(model); }
  int create_pipeline(const ncnn::Option& opt) override { return stock_->create_pipeline(opt); }
  int destroy_pipeline(const ncnn::Option& opt) override { return stock_->destroy_pipeline(opt); }
  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) override {
    return stock_->upload_model(cmd, opt);
  }

  using Layer::forward;
  using Layer::forward_inplace;
  int forward(const ncnn::Mat& input, ncnn::Mat& output, const ncnn::Option& opt) const override {
    return stock_->forward(input, output, opt);
  }
  int forward(const std::vector<ncnn::Mat>& inputs, std::vector<ncnn::Mat>& outputs,
              const ncnn::Option& opt) const override {
    return stock_->forward(inputs, outputs, opt);
  }
  int forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override {
    return stock_->forward(inputs, outputs, cmd, opt);
  }
  int forward_inplace(ncnn::Mat& blob, const ncnn::Option& opt) const override {
    return stock_->forward_inplace(blob, opt);
  }
  int forward_inplace(ncnn::VkMat& blob, ncnn::VkCompute& cmd, const ncnn::Option& opt) const override {
    return stock_->forward_inplace(blob, cmd, opt);
  }

 protected:
  std::unique_ptr<ncnn::Layer> stock_;
};

/// Keeps an fp32 copy of the weights that a layer loads, for the fusions that read them.
class WeightTap final : public StandIn {
 public:
  using StandIn::StandIn;

  int load_model(const ncnn::ModelBin& model) override {
    const Listener listener(model);
    const int code = StandIn::load_model(listener);
    weights_.keep(std::move(listener.heard));
    return code;
  }

  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) override {
    const int code = report(*this, weights_.upload(cmd, opt));
    return code != 0 ? code : StandIn::upload_model(cmd, opt);
  }

  /// Empty unless they are floats.
  const Weights& weights() const { return weights_; }

 private:
  struct Listener : ncnn::ModelBin {
    explicit Listener(const ncnn::ModelBin& given) : model(&given) {}

    using ModelBin::load;
    ncnn::Mat load(int count, int storage) const override {
      ncnn::Mat vector = model->load(count, storage);
      if (!vector.empty() && vector.elemsize == sizeof(float)) heard.push_back(vector);
      return vector;
    }

    const ncnn::ModelBin* model;
    mutable std::vector<ncnn::Mat> heard;
  };

  Weights weights_;
};

}  // namespace vknorm::plugin
