#pragma once

#include <map>

#include <layer_shader_type.h>
#include <pipeline.h>

#include "ncnn/layers/conversions.h"

namespace vknorm::plugin {

/// The index of ncnn's shader for batches of matrix products, or -1 if this release or build lacks it.
template <typename Shaders = ncnn::LayerShaderType::LayerShaderType>
constexpr int product_shader() {
  if constexpr (requires { Shaders::sdpa_cross; }) return Shaders::sdpa_cross;
  return -1;
}

/// ncnn's MatMul on the GPU, by the shader that ncnn's own SDPA multiplies with. Unlike Gemm, that does a
/// whole batch of matrices in one dispatch. It accumulates in fp32, as the layer on the CPU does.
/// Thread-safe.
class MatrixProduct {
 public:
  static constexpr bool kExists = product_shader() >= 0;

  /// `owner` lends its device and backend. With its option `probe`, one known product is checked, since a
  /// later release of ncnn may give the shader another meaning. If that fails, no blobs suit.
  MatrixProduct(const GpuLayer& owner, bool transposes_second, const ncnn::Option& opt);

  bool suits(const ncnn::VkMat& first, const ncnn::VkMat& second) const;

  /// For blobs that suit. The result is unpacked.
  Result<ncnn::VkMat> multiply(std::array<ncnn::VkMat, 2> inputs, DType result_type, ncnn::VkCompute& cmd,
                               const ncnn::Option& opt) const;

 private:
  const ncnn::Pipeline* pipeline_for(DType type) const;
  bool gives_known_answer() const;

  const GpuLayer& owner_;
  bool transposes_second_;
  ncnn::Option options_;
  bool works_ = true;
  mutable std::mutex mutex_;
  mutable std::map<DType, ncnn::Pipeline> pipelines_;  ///< Under `mutex_`.
};

}  // namespace vknorm::plugin
