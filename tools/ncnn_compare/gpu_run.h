// Inferences whose inputs and outputs stay on the GPU, and what they consist of.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <net.h>

#include "vknorm/status.h"

namespace vknorm::compare {

using Census = std::map<std::string, int>;

/// The net's layers on the CPU, by type.
Census layers_on_cpu(const ncnn::Net& net);

/// Whether an input's values are indices into a table, which ncnn takes as integers and on the CPU.
bool holds_token_ids(const ncnn::Net& net, int blob);

class GpuRun {
 public:
  /// Uploads the inputs of `net`, whose device is `device`.
  GpuRun(const ncnn::Net& net, ncnn::VulkanDevice& device, const std::vector<ncnn::Mat>& inputs);

  Status infer();

  /// Of one inference. Absent on a device where ncnn does not show them.
  Result<std::optional<int>> count_dispatches();

 private:
  const ncnn::Net& net_;
  ncnn::VulkanDevice& device_;
  const std::vector<ncnn::Mat>& inputs_;
  ncnn::VkBlobAllocator memory_;
  ncnn::VkStagingAllocator staging_;
  ncnn::VkCompute cmd_;
  std::vector<ncnn::VkMat> uploaded_;  ///< Empty for token ids.
};

}  // namespace vknorm::compare
