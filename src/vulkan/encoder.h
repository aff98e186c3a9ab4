#pragma once

#include "kernel/kernel.h"
#include "vulkan/context.h"

namespace vknorm::vulkan {

/// Turns dispatches into Vulkan commands, and owns their descriptor sets where those cannot be pushed.
class Encoder {
 public:
  Encoder(const Context& context, bool final_barrier);
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  /// Records nothing if it fails.
  Status encode(VkCommandBuffer commands, PipelineHandle pipeline, const Dispatch& dispatch);

  /// Takes back every descriptor set, and keeps the pools.
  Status reset();

 private:
  Status allocate_set(VkDescriptorSetLayout layout, VkDescriptorSet& set);

  const Context& context_;
  bool final_barrier_;
  std::array<VkDescriptorBufferInfo, kMaxBindings> buffers_{};
  std::array<VkWriteDescriptorSet, kMaxBindings> writes_{};  ///< Each points to its entry of `buffers_`.
  std::vector<Owned<VkDescriptorPool>> pools_;
  size_t sets_used_ = 0;
};

}  // namespace vknorm::vulkan
