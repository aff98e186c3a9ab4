// One ncnn device with its allocators, on which chains of layers are loaded and timed by the wall clock.
#pragma once

#include <string>
#include <vector>

#include <net.h>
#include <pipelinecache.h>

#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::bench {

struct Timing {
  double record_ms = 0;
  double total_ms = 0;  ///< Recording, submitting and waiting.
};

class TestBed {
 public:
  explicit TestBed(int device_index);

  const ncnn::GpuInfo& info() const { return device_->info; }

  /// No net that `load` loaded may be left.
  void forget_pipelines();

  /// Frees the blobs of the case before.
  void begin_case(DType storage);

  /// The net refers to `weights` for as long as it lives.
  Status load(ncnn::Net& net, const std::string& param, const std::vector<float>& weights);

  Result<ncnn::VkMat> upload(const ncnn::Mat& blob);

  /// Runs the net up to blob number `last`, on a copy of `input` that it alone holds and so may overwrite.
  /// With `output`, also downloads that blob.
  Result<Timing> run(const ncnn::Net& net, const ncnn::VkMat& input, int last, ncnn::Mat* output = nullptr);

  /// Has the GPU and both compilers do something small, so that no measurement pays for starting them.
  Status wake();

  /// What ncnn takes for a layer that does next to nothing: a ReLU of four numbers.
  Result<Timing> empty_layer_cost();

  /// A driver slows a GPU that idles while the host compiles or checks. This keeps it busy until it is fast
  /// again.
  Status raise_clock();

  /// Whether the pulse takes at most 10% longer than it ever has.
  Result<bool> is_at_full_clock();

 private:
  Status load_pulse();

  const ncnn::VulkanDevice* device_;
  ncnn::VkBlobAllocator memory_;
  ncnn::VkBlobAllocator pulse_memory_;
  ncnn::VkStagingAllocator staging_;
  ncnn::PipelineCache pipelines_;
  ncnn::Option opt_;

  ncnn::Net pulse_;  ///< A chain of tiny ReLUs. Its time shows how fast the GPU's clock is running.
  ncnn::VkMat pulse_input_;
  ncnn::VkMat large_input_;  ///< On this, the same chain keeps the GPU busy, which raises its clock.
  double best_pulse_ms_ = 0;
};

}  // namespace vknorm::bench
