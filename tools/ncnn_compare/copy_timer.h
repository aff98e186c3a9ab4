// The yardstick of a profile: the copy shader of the benchmarks, timed as a model's dispatches are.
#pragma once

#include <cstdint>
#include <memory>

#include "ncnn/backend/backend.h"

namespace vknorm::compare {

class CopyTimer {
 public:
  /// Compiles the shaders, and fills two buffers for copies that move up to `most_traffic` bytes.
  static Result<std::unique_ptr<CopyTimer>> create(const ncnn::VulkanDevice& device, uint64_t most_traffic);

  explicit CopyTimer(const ncnn::VulkanDevice& device)
      : device_(device), memory_(&device), staging_(&device), cmd_(&device) {}

  /// Microseconds for a copy that reads and writes `traffic` bytes in all, with the fastest launch shape.
  Result<double> time(uint64_t traffic);

 private:
  struct Launch {
    uint32_t threads;  ///< In a workgroup.
    uint32_t loads;    ///< Of 16 bytes, by each thread.
  };

  /// From the buffer that was written last to the other, as a model's layer reads what the one before wrote.
  Status record(const Launch& launch, uint64_t bytes);
  Status submit();

  const ncnn::VulkanDevice& device_;
  std::shared_ptr<plugin::NcnnBackend> backend_;
  ncnn::VkBlobAllocator memory_;
  ncnn::VkStagingAllocator staging_;
  ncnn::VkCompute cmd_;
  std::vector<Launch> launches_;
  ncnn::VkMat source_;
  ncnn::VkMat target_;
};

}  // namespace vknorm::compare
