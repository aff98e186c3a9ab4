#pragma once

#include <atomic>
#include <functional>

#include "ncnn/layers/conversions.h"

namespace vknorm::plugin {

/// A layer that the plugin has taken out of its net. It is loaded and run just as the net would have done.
/// Results are ncnn's codes.
class Original {
 public:
  struct Options {
    bool is_lazy = false;  ///< Its pipelines are compiled, and its weights uploaded, when it first runs.
    bool is_fp32 = false;  ///< It runs in fp32, whatever the net's type.

    /// Set if a fusion reads its weights too. It turns the loaded vectors into those that `weights` returns.
    std::function<HostBlobs(HostBlobs)> shared_weights = nullptr;
  };

  /// Owns `layer`.
  Original(ncnn::Layer* layer, Options options) : layer_(layer), options_(std::move(options)) {}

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

  std::atomic<bool> has_run_on_cpu = false;  ///< When it last ran. It is for the report.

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

}  // namespace vknorm::plugin
