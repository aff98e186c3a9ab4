#pragma once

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
class MatrixProduct final : public ncnn::Layer {
 public:
  static constexpr bool kExists = product_shader() >= 0;

  struct Kind {
    bool transposes_second;
    bool is_wide;  ///< It converts its inputs to fp32, and its result is fp32.

    bool operator==(const Kind& other) const = default;
  };

  MatrixProduct(const ncnn::VulkanDevice* device, const Kind& kind);

  const Kind& kind() const { return kind_; }

  /// With `probe` it also checks one product, since a later release may give the shader another meaning. If
  /// either fails, the layer suits no blobs.
  void prepare(const ncnn::Option& opt, bool probe);
  void release() { pipeline_.reset(); }

  /// Whether it can multiply these. Some broadcasts of 4-D blobs are left to the CPU.
  bool suits(const ncnn::VkMat& first, const ncnn::VkMat& second) const;

  /// The result is unpacked, and BlobShape::without_gaps. So may an input be, if it has the result's type.
  int run(GpuBlobs inputs, GpuBlobs& outputs, ncnn::VkCompute& cmd, const ncnn::Option& opt) const;

  using Layer::forward;
  int forward(const GpuBlobs& inputs, GpuBlobs& outputs, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override;

 private:
  struct Geometry;
  std::optional<Geometry> geometry(const BlobShape& first, const BlobShape& second) const;
  BlobShape shape_in_shader(const ncnn::VkMat& input) const;
  bool gives_known_answer(ncnn::Option opt) const;

  Kind kind_;
  std::unique_ptr<ncnn::Pipeline> pipeline_;
};

}  // namespace vknorm::plugin
