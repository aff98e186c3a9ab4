#pragma once

#include <bitset>
#include <vector>

#include "ncnn/gpu_layer.h"
#include "ncnn/norm_layer.h"

namespace vknorm::plugin {

/// A norm and the neighbours that it absorbs; those that it does not are null. All stay in the net.
struct Chain {
  const ncnn::Layer* add = nullptr;
  const ncnn::Layer* permute_before = nullptr;
  const NormLayer* norm = nullptr;
  const ncnn::Layer* permute_after = nullptr;
  const ncnn::Layer* activation_layer = nullptr;

  Activation activation = Activation::none;
  std::bitset<5> dims_over_channels;  ///< Bit i: on i dims, the Permutes put the norm over the channels.
};

/// Runs a chain as one call. The first top is the chain's result, and any others receive the add's.
///
/// Shapes are known only at run time. Where they turn out not to be what one call computes (the add
/// broadcasts, or the Permutes mean something else for these dims), the chain's own layers run instead.
class FusedLayer final : public GpuLayer {
 public:
  explicit FusedLayer(const Chain& chain);

  using GpuLayer::forward;
  int forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override;
  int forward(const std::vector<ncnn::Mat>& inputs, std::vector<ncnn::Mat>& outputs,
              const ncnn::Option& opt) const override;

 private:
  vknorm::Layer make_core() const override;
  Status describe(const BlobShape& shape, Operands& operands) const override;
  void complete_hinted(Operands& operands) const override;

  bool runs_as_one(const std::vector<ncnn::VkMat>& inputs) const;

  /// `cmd` is a VkCompute for VkMats, and nothing for Mats.
  template <typename Blob, typename... Command>
  int run_separately(const std::vector<Blob>& inputs, std::vector<Blob>& outputs, const ncnn::Option& opt,
                     Command&... cmd) const;

  Chain chain_;
};

}  // namespace vknorm::plugin
