#include "vulkan/recorders.h"

#include "vulkan/command_buffer.h"
#include "vulkan/encoder.h"

namespace vknorm::vulkan {
namespace {

class OwnCommandList final : public CommandList {
 public:
  OwnCommandList(std::shared_ptr<Device> device, const Context& context)
      : device_(std::move(device)), context_(context), encoder_(context, true), commands_(context) {}

  Backend& backend() override { return *device_; }

  Status record(PipelineHandle pipeline, const Dispatch& dispatch) override {
    if (state_ != State::recording) return needs_reset();
    return encoder_.encode(commands_.get(), pipeline, dispatch);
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
    VKNORM_VK_CALL(context_, vkGetQueryPoolResults, context_.device(), timestamps_.get(), 0, 2, sizeof(ticks),
                   ticks.data(), sizeof(uint64_t), VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    const uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - timestamp_bits()));
    return static_cast<double>(elapsed) * context_.physical().properties.limits.timestampPeriod / 1000;
  }

  Status reset() override {
    state_ = State::broken;
    VKNORM_TRY(commands_.begin());
    VKNORM_TRY(encoder_.reset());
    if (!timestamps_ && timestamp_bits() != 0) {
      const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                       .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                       .queryCount = 2};
      VKNORM_TRY(VKNORM_VK_CREATE(context_, QueryPool, timestamps_, info));
    }
    if (timestamps_) context_.vk().vkCmdResetQueryPool(commands_.get(), timestamps_.get(), 0, 2);
    write_timestamp(VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, 0);
    state_ = State::recording;
    return {};
  }

 private:
  enum class State { recording, ended, completed, broken };

  static Status needs_reset() {
    return invalid("the command list was submitted or has failed: reset it first");
  }

  uint32_t timestamp_bits() const {
    return context_.physical().queue_families[context_.queue_family()].timestampValidBits;
  }

  void write_timestamp(VkPipelineStageFlagBits stage, uint32_t query) {
    if (timestamps_) context_.vk().vkCmdWriteTimestamp(commands_.get(), stage, timestamps_.get(), query);
  }

  std::shared_ptr<Device> device_;
  const Context& context_;
  Encoder encoder_;
  Owned<VkQueryPool> timestamps_;
  CommandBuffer commands_;
  State state_ = State::broken;
};

class HostCommandRecorder final : public HostRecorder {
 public:
  HostCommandRecorder(std::shared_ptr<Device> device, const Context& context, const RecorderOptions& options)
      : device_(std::move(device)), encoder_(context, options.final_barrier) {}

  Backend& backend() override { return *device_; }

  Status record(PipelineHandle pipeline, const Dispatch& dispatch) override {
    if (!commands_) return invalid("the recorder has no command buffer: call set_command_buffer first");
    return encoder_.encode(commands_, pipeline, dispatch);
  }

  void set_command_buffer(VkCommandBuffer command_buffer) override { commands_ = command_buffer; }

  Status reset() override { return encoder_.reset(); }

 private:
  std::shared_ptr<Device> device_;
  Encoder encoder_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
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
  return std::make_unique<HostCommandRecorder>(std::move(device), context, options);
}

}  // namespace vknorm::vulkan
