#pragma once

#include "layer/operators.h"
#include "ncnn/layers/original.h"
#include "ncnn/layers/single_layer.h"

namespace vknorm::plugin {

/// One of ncnn's four norms, with its parameters, weights and choice of axes. On the CPU, ncnn's own runs,
/// and so it does on the GPU where vknorm's cannot.
class NormLayer final : public SingleLayer {
 public:
  /// `kind` is ncnn::LayerType::LayerNorm, RMSNorm, GroupNorm or InstanceNorm.
  NormLayer(int kind, const Registration& registration) : SingleLayer(registration), kind_(kind) {}

  static bool is_norm_type(int type_index);

  /// `layer` if it is one of the plugin's norms, else null.
  static NormLayer* from(ncnn::Layer* layer);

  /// As load_param, but it logs nothing.
  Status configure(const ncnn::ParamDict& dictionary);

  int load_param(const ncnn::ParamDict& dictionary) override {
    return log_status(*this, configure(dictionary));
  }
  int load_model(const ncnn::ModelBin& model) override;
  int create_pipeline(const ncnn::Option& opt) override;
  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override;

  /// From now on ncnn's GPU layer runs in its place. An empty `reason` changes nothing.
  void leave_to_ncnn(const std::string& reason) const;

  /// Empty unless it has been left.
  std::string reason_for_leaving() const;

  using SingleLayer::forward;
  int forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override;

  using SingleLayer::forward_inplace;
  int forward_inplace(ncnn::Mat& blob, const ncnn::Option& opt) const override;

  bool normalizes_rows() const { return kind_ == type::LayerNorm || kind_ == type::RMSNorm; }

  /// 1 with a weight, and 2 with a bias as well.
  int weight_vectors() const { return affine_ ? (kind_ == type::RMSNorm ? 1 : 2) : 0; }

  Operation operation() const;
  Status describe(const BlobShape& shape, Operands& operands) const override;

  /// How many of the last axes a row norm normalizes.
  int row_axes(const BlobShape& shape) const;

  bool is_one_channel(const BlobShape& shape) const { return kind_ == type::InstanceNorm && shape.dims <= 2; }

 private:
  vknorm::Layer make_operator() const override { return make_layer(operation()); }
  int64_t row_width(const BlobShape& shape) const;

  /// The same elements, in a shape that ncnn's CPU layer gets right in every version.
  ncnn::Mat stock_view(ncnn::Mat item) const;

  int kind_;
  int size_ = 0;
  int groups_ = 1;
  float eps_ = 0;
  bool affine_ = true;
  /// ncnn's layer for the processor that it was loaded for. Null if ncnn was built without it.
  std::unique_ptr<Original> stock_;
  mutable std::atomic<bool> has_advised_ = false;
  mutable std::mutex mutex_;
  mutable std::string reason_for_leaving_;  ///< Under `mutex_`.
};

}  // namespace vknorm::plugin
