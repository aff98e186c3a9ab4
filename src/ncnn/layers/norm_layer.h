#pragma once

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// One of ncnn's four norms, with its parameters, weights and choice of axes. On the CPU, ncnn's own runs.
class NormLayer final : public GpuLayer {
 public:
  /// `kind` is ncnn::LayerType::LayerNorm, RMSNorm, GroupNorm or InstanceNorm.
  NormLayer(int kind, const Registration& registration);

  static bool is_norm_type(int type_index);

  /// `layer` if it is one of the plugin's norms, else null.
  static NormLayer* from(ncnn::Layer* layer);

  int load_param(const ncnn::ParamDict& params) override;
  int load_model(const ncnn::ModelBin& model) override;
  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override;

  using GpuLayer::forward_inplace;
  int forward_inplace(ncnn::Mat& blob, const ncnn::Option& opt) const override;

  bool normalizes_rows() const {
    return kind_ == ncnn::LayerType::LayerNorm || kind_ == ncnn::LayerType::RMSNorm;
  }

  /// Parameter affine_size of a row norm, or channels of the others.
  int size() const { return size_; }

  /// "LayerNorm" and so on; a binary .param file leaves Layer::type empty.
  const char* kind_name() const;

  /// This norm, with the further steps of `params`.
  vknorm::Layer make_core(RowNormParams params) const;
  Status describe(const BlobShape& shape, Operands& operands) const override;
  void add_weights(Operands& operands) const;

 private:
  vknorm::Layer make_core() const override { return make_core({}); }
  int64_t row_width(const BlobShape& shape) const;
  bool is_one_channel(const BlobShape& shape) const {
    return kind_ == ncnn::LayerType::InstanceNorm && shape.dims <= 2;
  }

  /// The same elements, in a shape that ncnn's CPU layer gets right in every version.
  ncnn::Mat stock_view(ncnn::Mat item) const;

  int kind_;
  int size_ = 0;
  int groups_ = 1;
  float eps_ = 0;
  bool affine_ = true;
  std::unique_ptr<ncnn::Layer> stock_cpu_;  ///< Null if ncnn was built without this layer.
  mutable std::atomic<bool> has_advised_ = false;
};

}  // namespace vknorm::plugin
