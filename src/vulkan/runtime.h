// The state of one open device, and the buffers, pipelines and recorders that are made from it.
#pragma once

#include "kernel/pipeline_cache.h"
#include "vulkan/command_buffer.h"

namespace vknorm::vulkan {

/// A buffer with memory of its own.
struct Allocation {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  uint64_t size = 0;
  void* mapped = nullptr;  ///< Only staging memory is mapped.
};

/// What a PipelineHandle of this backend points to.
struct Pipeline {
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

/// Shared by a Device and those that Device::with_profile makes of it. Buffers keep it alive too.
struct Runtime {
  explicit Runtime(Context opened) : context(std::move(opened)) {}

  const Context context;
  PipelineCache<Pipeline> pipelines;

  /// One staging buffer and one command buffer serve every copy, so a small copy costs only its submit.
  std::mutex staging_mutex;
  Allocation staging;
  CommandBuffer copy_commands{context};

  /// Weights are bump-allocated from shared blocks: drivers allow as few as 4096 allocations, and each is
  /// slow.
  std::mutex weights_mutex;
  std::weak_ptr<Buffer> weight_block;  ///< The one being filled. The weights in it keep it alive.
  uint64_t weight_block_used = 0;
};

Result<std::unique_ptr<Buffer>> make_buffer(std::shared_ptr<Runtime> runtime, uint64_t bytes);

Result<std::shared_ptr<const BufferRange>> upload_weights(const std::shared_ptr<Runtime>& runtime,
                                                          const void* data, size_t bytes);

Result<Pipeline> compile_pipeline(const Context& context, const Kernel& kernel);

/// Both recorders keep `device` alive, and with it `context`, which must be that device's.
Result<std::unique_ptr<CommandList>> make_command_list(std::shared_ptr<Device> device,
                                                       const Context& context);

std::unique_ptr<HostRecorder> make_host_recorder(std::shared_ptr<Device> device, const Context& context,
                                                 const RecorderOptions& options);

}  // namespace vknorm::vulkan
