#pragma once

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// A layer that the plugin has taken out of its net. It is loaded and run just as the net would have done.
/// Results are ncnn's codes.
class Original {
 public:
  struct Options {
    bool is_lazy = false;  ///< Its pipelines are compiled, and its weights uploaded, when it first runs.
    bool shares_weights = false;  ///< A fusion reads them too, from `weights`.
  };

  /// Owns `layer`.
  Original(ncnn::Layer* layer, const Options& options) : layer_(layer), options_(options) {}

  const ncnn::Layer& layer() const { return *layer_; }

  /// In fp32. Empty unless they are shared, and floats.
  const Weights& weights() const { return weights_; }

  int load_model(const ncnn::ModelBin& model);
  int create_pipeline(const ncnn::Option& opt);
  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt);
  int destroy_pipeline(const ncnn::Option& opt);

  /// With `may_overwrite`, nobody else needs the first input. A layer that has no Vulkan version waits for
  /// all that has been recorded, and runs on the CPU.
  int run(GpuBlobs inputs, GpuBlobs& outputs, bool may_overwrite, ncnn::VkCompute& cmd, ncnn::Option opt);

  /// The inputs are in a type and packing that the layer takes.
  int run(const HostBlobs& inputs, HostBlobs& outputs, const ncnn::Option& opt) const;

 private:
  int prepare_late();

  std::unique_ptr<ncnn::Layer> layer_;
  Options options_;
  Weights weights_;
  ncnn::Option pipeline_options_;
  ncnn::Option upload_options_;
  bool has_pipeline_ = false;
  bool must_upload_ = false;
};

/// Gives `blob` the packing that Net would give it for `layer`.
void repack(const ncnn::Layer& layer, ncnn::VkMat& blob, ncnn::VkCompute& cmd, const ncnn::Option& opt);

/// Waits for all that has been recorded. The copy is not packed.
int download(const ncnn::VkMat& blob, ncnn::Mat& copy, ncnn::VkCompute& cmd, ncnn::Option opt);

}  // namespace vknorm::plugin
