#pragma once

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// A layer of the .param file that is one of vknorm's. Subclasses say which, and how it sees a blob.
class SingleLayer : public GpuLayer {
 public:
  using GpuLayer::GpuLayer;

  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override;

  using ncnn::Layer::forward;
  int forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override;

  /// Copies, then calls the subclass's forward_inplace. ncnn's default does that only with support_inplace.
  int forward(const ncnn::Mat& input, ncnn::Mat& output, const ncnn::Option& opt) const override;

 protected:
  virtual vknorm::Layer make_core() const = 0;

  /// The operands for a blob of this shape: the layout of `input`, and the weights. An error if they do not
  /// fit the blob.
  virtual Status describe(const BlobShape& shape, Operands& operands) const = 0;

  Status run(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
             const ncnn::Option& opt) const;

 private:
  /// `describe`, with the output that a new blob of the same sizes and packing would be.
  Status lay_out(const BlobShape& shape, Operands& operands) const;

  std::optional<vknorm::Layer> core_;

  // Shapes mostly repeat, and asking the core for the size of the scratch would plan every call twice.
  mutable std::mutex mutex_;
  mutable std::optional<BlobShape> latest_shape_;
  mutable uint64_t latest_scratch_bytes_ = 0;
};

}  // namespace vknorm::plugin
