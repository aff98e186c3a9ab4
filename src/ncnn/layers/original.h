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
  int run(GpuBlobs inputs, GpuBlobs& outputs, bool may_overwrite, ncnn::VkCompute& cmd,
          const ncnn::Option& net_opt);

  /// Takes its inputs from an Extractor's table of blobs on the host, and leaves its results there.
  int run_on_host(HostBlobs& table, const ncnn::Option& opt) const;

 private:
  int prepare_late();
  ncnn::Option masked(ncnn::Option opt) const;

  std::unique_ptr<ncnn::Layer> layer_;
  Options options_;
  Weights weights_;
  ncnn::Option pipeline_options_;
  ncnn::Option upload_options_;
  bool has_pipeline_ = false;
  bool must_upload_ = false;
};

/// Not every release has KV caches.
bool is_kv_cache(const ncnn::VkMat& blob, const auto& opt) {
  if constexpr (requires { opt.kvcache_vkallocator; })
    return blob.allocator != nullptr && blob.allocator == opt.kvcache_vkallocator;
  return false;
}

/// As Net hands it to a layer on the CPU that takes neither packs nor 16 bits.
ncnn::Mat as_plain_floats(const ncnn::Mat& blob, const ncnn::Option& opt);

/// Gives `blob` the packing that Net would give it for `layer`.
void repack(const ncnn::Layer& layer, ncnn::VkMat& blob, ncnn::VkCompute& cmd, const ncnn::Option& opt);

/// Waits for all that has been recorded. The copy is not packed.
int download(const ncnn::VkMat& blob, ncnn::Mat& copy, ncnn::VkCompute& cmd, ncnn::Option opt);

}  // namespace vknorm::plugin
