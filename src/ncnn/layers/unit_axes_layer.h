#pragma once

#include <functional>
#include <mutex>

#include "ncnn/layers/stand_in.h"

namespace vknorm::plugin {

/// ExpandDims or Squeeze on the GPU. Mostly no element moves; otherwise ncnn's Reshape moves them.
class UnitAxesLayer final : public StandIn {
 public:
  using Rule = std::function<Result<Dims>(const Dims&)>;

  /// `rule` gives the result's sizes from the input's.
  UnitAxesLayer(ncnn::Layer* stock, const ncnn::VulkanDevice* device, Rule rule);

  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override;
  int upload_model(ncnn::VkTransfer& /*cmd*/, const ncnn::Option& /*opt*/) override { return 0; }

  using StandIn::forward;
  int forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override;

 private:
  int reshape(const ncnn::VkMat& input, const BlobShape& shape, ncnn::VkMat& output, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const;

  Rule rule_;
  ncnn::Option load_options_;
  mutable std::mutex mutex_;
  mutable std::array<std::unique_ptr<ncnn::Layer>, 4> reshapes_;  ///< For each rank, made when first needed.
};

}  // namespace vknorm::plugin
