#pragma once

#include "ncnn/layers/single_layer.h"

namespace vknorm::plugin {

/// The layer type FWHT, along w. docs/ncnn.md lists its parameters.
class FwhtLayer final : public SingleLayer {
 public:
  using SingleLayer::SingleLayer;

  int load_param(const ncnn::ParamDict& params) override;
  int load_model(const ncnn::ModelBin& model) override;

  using SingleLayer::forward_inplace;
  int forward_inplace(ncnn::Mat& blob, const ncnn::Option& opt) const override;

 private:
  vknorm::Layer make_operator() const override { return FWHT(params_); }
  Status describe(const BlobShape& shape, Operands& operands) const override;

  FwhtParams params_;
  int sign_count_ = 0;
};

}  // namespace vknorm::plugin
