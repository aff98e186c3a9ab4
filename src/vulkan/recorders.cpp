// Turns dispatches into Vulkan commands, in a host's command buffer or in one of the library's own.
#include "vulkan/runtime.h"

namespace vknorm::vulkan {
namespace {

/// Records into whichever command buffer it is given, and owns the descriptor sets of those commands.
class CommandRecorder final : public HostRecorder {
 public:
  CommandRecorder(std::shared_ptr<Device> device, const Context& context, const RecorderOptions& options)
      : device_(std::move(device)), context_(context), options_(options) {
    for (uint32_t index = 0; index < kMaxBindings; ++index) {
      writes_[index] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                        .dstBinding = index,
                        .descriptorCount = 1,
                        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                        .pBufferInfo = &buffers_[index]};
    }
  }

  CommandRecorder(const CommandRecorder&) = delete;

  Backend& backend() override { return *device_; }

  void set_command_buffer(VkCommandBuffer command_buffer) override { commands_ = command_buffer; }

  /// Records nothing if it fails.
  Status record(PipelineHandle pipeline, const Dispatch& dispatch) override {
    if (!commands_) return invalid("the recorder has no command buffer: call set_command_buffer first");
    const VolkDeviceTable& vk = context_.vk;
    const Pipeline& compiled = *static_cast<const Pipeline*>(pipeline);
    VkPipelineLayout layout = *compiled.layout;
    const uint32_t count = dispatch.kernel->binding_count;
    for (uint32_t index = 0; index < count; ++index) {
      const Binding& binding = dispatch.bindings[index];
      if (binding.range.handle == 0) return invalid("the ", binding.role, " has no buffer");
      // NOLINTNEXTLINE(performance-no-int-to-ptr): this undoes buffer_range.
      buffers_[index] = {(VkBuffer)binding.range.handle, binding.range.offset, binding.range.size};
    }

    // Push descriptors would be simpler, but on an H100 they made each dispatch 0.2 us slower.
    VkDescriptorSet set = VK_NULL_HANDLE;
    VKNORM_TRY(allocate_set(*compiled.set_layout, set));
    for (uint32_t index = 0; index < count; ++index) writes_[index].dstSet = set;
    vk.vkUpdateDescriptorSets(context_.handles.device, count, writes_.data(), 0, nullptr);

    vk.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, *compiled.handle);
    vk.vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
    if (const uint32_t words = dispatch.kernel->push_count; words > 0) {
      vk.vkCmdPushConstants(commands_, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, words * 4,
                            dispatch.push_constants.data());
    }
    vk.vkCmdDispatch(commands_, dispatch.grid[0], dispatch.grid[1], dispatch.grid[2]);
    if (options_.final_barrier || !dispatch.last) {
      record_barrier(
          context_, commands_, {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT},
          {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT});
    }
    return {};
  }

  /// Takes back every descriptor set, and keeps the pools.
  Status reset() override {
    for (const auto& pool : pools_) VKNORM_VK_CALL(context_, vkResetDescriptorPool, *pool, 0);
    sets_used_ = 0;
    return {};
  }

 private:
  static constexpr uint32_t kSetsPerPool = 128;

  /// It counts the sets itself, because a Vulkan 1.0 driver need not report that a pool is exhausted.
  Status allocate_set(VkDescriptorSetLayout layout, VkDescriptorSet& set) {
    const size_t pool_index = sets_used_ / kSetsPerPool;
    if (pool_index == pools_.size()) {
      const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kSetsPerPool * kMaxBindings};
      const VkDescriptorPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                            .maxSets = kSetsPerPool,
                                            .poolSizeCount = 1,
                                            .pPoolSizes = &size};
      Owned<VkDescriptorPool> pool;
      VKNORM_VK_CREATE(context_, DescriptorPool, pool, info);
      pools_.push_back(std::move(pool));
    }
    const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = *pools_[pool_index],
                                           .descriptorSetCount = 1,
                                           .pSetLayouts = &layout};
    VKNORM_VK_CALL(context_, vkAllocateDescriptorSets, &info, &set);
    ++sets_used_;
    return {};
  }

  std::shared_ptr<Device> device_;
  const Context& context_;
  RecorderOptions options_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  std::array<VkDescriptorBufferInfo, kMaxBindings> buffers_{};
  std::array<VkWriteDescriptorSet, kMaxBindings> writes_{};  ///< Each points to its entry of `buffers_`.
  std::vector<Owned<VkDescriptorPool>> pools_;
  size_t sets_used_ = 0;
};

/// A CommandRecorder with a command buffer of its own, which it submits and times.
class OwnCommandList final : public CommandList {
 public:
  OwnCommandList(std::shared_ptr<Device> device, const Context& context)
      : context_(context),
        recorder_(std::move(device), context, {.final_barrier = true}),
        commands_(context) {}

  Backend& backend() override { return recorder_.backend(); }

  Status record(PipelineHandle pipeline, const Dispatch& dispatch) override {
    if (state_ != State::recording) return needs_reset();
    return recorder_.record(pipeline, dispatch);
  }

  Status submit() override {
    if (state_ == State::broken) return needs_reset();
    if (state_ == State::recording) {
      state_ = State::broken;
      write_timestamp(VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, 1);
      VKNORM_TRY(commands_.end());
    }
    state_ = State::ended;
    VKNORM_TRY(commands_.submit_and_wait());
    state_ = State::completed;
    return {};
  }

  Result<double> elapsed_microseconds() const override {
    if (state_ != State::completed)
      return invalid("the command list has no time until it has been submitted");
    if (!timestamps_) return unsupported("the device's queue has no timestamps");
    std::array<uint64_t, 2> ticks{};
    VKNORM_VK_CALL(context_, vkGetQueryPoolResults, *timestamps_, 0, 2, sizeof(ticks), ticks.data(),
                   sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    const uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - timestamp_bits()));
    return static_cast<double>(elapsed) * context_.physical.properties.limits.timestampPeriod / 1000;
  }

  Status reset() override {
    state_ = State::broken;
    VKNORM_TRY(commands_.begin());
    VKNORM_TRY(recorder_.reset());
    recorder_.set_command_buffer(commands_.get());
    if (!timestamps_ && timestamp_bits() != 0) {
      const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                       .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                       .queryCount = 2};
      VKNORM_VK_CREATE(context_, QueryPool, timestamps_, info);
    }
    if (timestamps_) context_.vk.vkCmdResetQueryPool(commands_.get(), *timestamps_, 0, 2);
    write_timestamp(VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, 0);
    state_ = State::recording;
    return {};
  }

 private:
  /// reset() leads to `recording`, and submit() through `ended` to `completed`. A failure while the command
  /// buffer is begun or ended leaves it `broken`.
  enum class State { recording, ended, completed, broken };

  static Status needs_reset() {
    return invalid("the command list was submitted or has failed: reset it first");
  }

  uint32_t timestamp_bits() const {
    return context_.physical.queue_families[context_.handles.queue_family].timestampValidBits;
  }

  void write_timestamp(VkPipelineStageFlagBits stage, uint32_t query) {
    if (timestamps_) context_.vk.vkCmdWriteTimestamp(commands_.get(), stage, *timestamps_, query);
  }

  const Context& context_;
  CommandRecorder recorder_;  ///< It keeps the device alive, so it must be destroyed last.
  Owned<VkQueryPool> timestamps_;
  CommandBuffer commands_;
  State state_ = State::broken;
};

}  // namespace

Result<std::unique_ptr<CommandList>> make_command_list(std::shared_ptr<Device> device,
                                                       const Context& context) {
  std::unique_ptr<CommandList> list = std::make_unique<OwnCommandList>(std::move(device), context);
  VKNORM_TRY(list->reset());
  return list;
}

std::unique_ptr<HostRecorder> make_host_recorder(std::shared_ptr<Device> device, const Context& context,
                                                 const RecorderOptions& options) {
  return std::make_unique<CommandRecorder>(std::move(device), context, options);
}

}  // namespace vknorm::vulkan
