// A model that is loaded in one way, on the CPU or on a GPU, and its inferences.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "model.h"

namespace vknorm::compare {

/// The GPU that the request names, with the request's tuning file in force.
Result<ncnn::VulkanDevice*> open_device(const Request& request);

/// Sets the options of a net that is yet to be loaded.
void set_up_for_gpu(ncnn::Net& net, const Request& request, ncnn::VulkanDevice& device);

class LoadedNet {
 public:
  /// The model and the device must outlive it.
  static Result<std::unique_ptr<LoadedNet>> on_gpu(const Model& model, const Request& request,
                                                   Variant variant, ncnn::VulkanDevice& device);

  /// In fp32 on the CPU.
  static Result<std::unique_ptr<LoadedNet>> reference(const Model& model, const Request& request);

  explicit LoadedNet(const Model& model) : model_(model) {}

  ncnn::Net& net() { return net_; }

  /// As most programs run a net: from inputs on the host to outputs on the host. Only a KV cache stays on the
  /// GPU.
  Status infer();

  /// Of the latest `infer`.
  Outputs outputs() const;

  /// Of any blob, from an inference of its own.
  Result<std::vector<float>> values_of(int blob);

  /// With inputs and outputs on the GPU.
  Status infer_without_transfers();

  /// Runs the latter, and calls `note` as each dispatch is recorded. False on a device where ncnn does not
  /// show that.
  Result<bool> watch_dispatches(const std::function<void()>& note);

  Census layers_on_cpu() const;

 private:
  struct OnGpu {
    explicit OnGpu(ncnn::VulkanDevice& given)
        : device(given), memory(&given), cache_memory(&given), staging(&given), cmd(&given) {}

    ncnn::VulkanDevice& device;
    ncnn::VkBlobAllocator memory;
    ncnn::VkBlobAllocator cache_memory;
    ncnn::VkStagingAllocator staging;
    ncnn::VkCompute cmd;
    std::vector<ncnn::VkMat> inputs;  ///< One for each of the model's, and empty if that stays on the host.
  };

  enum class InputsOn { host, gpu };

  ncnn::Extractor fed_extractor(InputsOn place);
  Status extract(ncnn::Extractor& extractor, int blob, ncnn::Mat& values) const;
  Status upload_inputs();
  Status submit();

  const Model& model_;
  ncnn::Net net_;
  std::optional<OnGpu> gpu_;
  std::vector<ncnn::Mat> outputs_;
};

}  // namespace vknorm::compare
