#include "vulkan/encoder.h"

#include "vulkan/command_buffer.h"
#include "vulkan/pipelines.h"

namespace vknorm::vulkan {
namespace {

constexpr uint32_t kSetsPerPool = 128;

}  // namespace

Encoder::Encoder(const Context& context, bool final_barrier)
    : context_(context), final_barrier_(final_barrier) {
  for (uint32_t index = 0; index < kMaxBindings; ++index) {
    writes_[index] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                      .dstBinding = index,
                      .descriptorCount = 1,
                      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                      .pBufferInfo = &buffers_[index]};
  }
}

Status Encoder::encode(VkCommandBuffer commands, PipelineHandle pipeline, const Dispatch& dispatch) {
  const VolkDeviceTable& vk = context_.vk();
  const Pipeline& compiled = *static_cast<const Pipeline*>(pipeline);
  VkPipelineLayout layout = compiled.layout->pipeline.get();
  const uint32_t count = dispatch.kernel->binding_count;
  for (uint32_t index = 0; index < count; ++index) {
    const Binding& binding = dispatch.bindings[index];
    if (binding.range.handle == 0) return invalid("the ", binding.role, " has no buffer");
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the reverse of buffer_range.
    buffers_[index] = {(VkBuffer)binding.range.handle, binding.range.offset, binding.range.size};
  }

  // Not push descriptors: on an H100 they cost a dispatch 0.2 us more.
  VkDescriptorSet set = VK_NULL_HANDLE;
  VKNORM_TRY(allocate_set(compiled.layout->set.get(), set));
  for (uint32_t index = 0; index < count; ++index) writes_[index].dstSet = set;
  vk.vkUpdateDescriptorSets(context_.device(), count, writes_.data(), 0, nullptr);

  vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, compiled.handle.get());
  vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
  if (const uint32_t words = dispatch.kernel->push_count; words > 0) {
    vk.vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, words * 4,
                          dispatch.push_constants.data());
  }
  vk.vkCmdDispatch(commands, dispatch.grid[0], dispatch.grid[1], dispatch.grid[2]);
  if (final_barrier_ || !dispatch.last) {
    memory_barrier(
        context_, commands, {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT},
        {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT});
  }
  return {};
}

Status Encoder::reset() {
  for (const auto& pool : pools_) {
    VKNORM_VK_CALL(context_, vkResetDescriptorPool, context_.device(), pool.get(), 0);
  }
  sets_used_ = 0;
  return {};
}

// Sets are counted here because a Vulkan 1.0 driver need not report that a pool is exhausted.
Status Encoder::allocate_set(VkDescriptorSetLayout layout, VkDescriptorSet& set) {
  const size_t pool_index = sets_used_ / kSetsPerPool;
  if (pool_index == pools_.size()) {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kSetsPerPool * kMaxBindings};
    const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                          .maxSets = kSetsPerPool,
                                          .poolSizeCount = 1,
                                          .pPoolSizes = &size};
    Owned<VkDescriptorPool> pool;
    VKNORM_TRY(VKNORM_VK_CREATE(context_, DescriptorPool, pool, info));
    pools_.push_back(std::move(pool));
  }
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pools_[pool_index].get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VKNORM_VK_CALL(context_, vkAllocateDescriptorSets, context_.device(), &info, &set);
  ++sets_used_;
  return {};
}

}  // namespace vknorm::vulkan
