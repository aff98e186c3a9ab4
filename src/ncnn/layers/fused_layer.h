#pragma once

#include "ncnn/layers/norm_layer.h"
#include "ncnn/layers/subgraph.h"

namespace vknorm::plugin {

/// A norm, and what it does in the place of its neighbours.
struct Call {
  const NormLayer* norm;
  RowNormParams params = {};
  /// Further operands, each with the blob that it is, of the input's shape.
  std::vector<std::pair<std::optional<Tensor> Operands::*, int>> reads = {};
  /// What must hold of the input for the call to compute what the neighbours do.
  std::vector<std::function<bool(const BlobShape&)>> conditions = {};
};

/// Runs some layers as one call. The first top is their result, and any others receive the sum.
///
/// Shapes are known only at run time. Where they turn out not to be what the call computes, or the device
/// cannot run it, the layers are replayed. One of those is the norm, or a smaller fusion around it.
class FusedLayer final : public GpuLayer {
 public:
  /// `layers` are in the order in which they run, and `inner` is among them. All stay in the net.
  FusedLayer(Call call, GpuLayer& inner, const std::vector<const ncnn::Layer*>& layers);

  using GpuLayer::forward;
  int forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override;
  int forward(const std::vector<ncnn::Mat>& inputs, std::vector<ncnn::Mat>& outputs,
              const ncnn::Option& opt) const override {
    return subgraph_.replay(inputs, outputs, opt);
  }

 private:
  vknorm::Layer make_core() const override { return call_.norm->make_core(call_.params); }
  Status describe(const BlobShape& shape, Operands& operands) const override;
  Status record_as_one(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs,
                       ncnn::VkCompute& cmd, const ncnn::Option& opt) const;

  Call call_;
  Subgraph subgraph_;
  mutable ShapeMemo refused_;
};

}  // namespace vknorm::plugin
