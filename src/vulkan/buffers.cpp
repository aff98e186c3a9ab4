// Device memory: allocating it, copying to and from it, and packing weights into it.
#include <algorithm>
#include <cstring>

#include "base/sizes.h"
#include "vulkan/runtime.h"

namespace vknorm::vulkan {
namespace {

constexpr size_t kMinStagingBytes = size_t{64} << 10;
constexpr size_t kMaxStagingBytes = size_t{16} << 20;
constexpr uint64_t kWeightBlockBytes = uint64_t{1} << 20;
// The largest binding alignment that Vulkan lets a device ask for, so it suits any narrowed profile too.
constexpr int64_t kWeightAlignment = 256;

enum class Placement { device, staging };

/// Shaders load 16 bytes at a time, so they may read up to the next multiple of 16 past a tensor's end.
constexpr uint64_t padded_size(uint64_t bytes) {
  return bytes == 0 ? 16 : static_cast<uint64_t>(round_up(static_cast<int64_t>(bytes), 16));
}

/// Vulkan orders memory types so that the first with the wanted flags is the best.
std::optional<uint32_t> find_type(const VkPhysicalDeviceMemoryProperties& memory,
                                  const VkMemoryRequirements& needs, VkMemoryPropertyFlags flags) {
  for (uint32_t index = 0; index < memory.memoryTypeCount; ++index) {
    const VkMemoryType& type = memory.memoryTypes[index];
    if ((needs.memoryTypeBits >> index & 1) != 0 && (type.propertyFlags & flags) == flags &&
        needs.size <= memory.memoryHeaps[type.heapIndex].size) {
      return index;
    }
  }
  return std::nullopt;
}

/// `bytes` is the size that the caller asked for, for the message.
Result<uint32_t> choose_type(const PhysicalDevice& device, const VkMemoryRequirements& needs,
                             Placement placement, uint64_t bytes) {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const bool is_staging = placement == Placement::staging;
  // Cached memory comes first for staging: the CPU reads uncached memory many times more slowly.
  auto type = find_type(device.memory, needs,
                        is_staging ? kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT
                                   : VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT});
  if (!type && is_staging) type = find_type(device.memory, needs, kMappable);
  if (type) return *type;
  return unsupported("a buffer of ", bytes, " bytes is larger than the memory of ",
                     device.properties.deviceName);
}

Result<Allocation> allocate(const Context& context, uint64_t bytes, Placement placement) {
  // Refuse an impossible size before the driver sees it, and before padding can overflow it.
  VKNORM_TRY(
      choose_type(context.physical, {.size = bytes, .memoryTypeBits = ~0U}, placement, bytes).status());
  Allocation allocation{.size = padded_size(bytes)};
  if (const uint64_t limit = context.physical.max_buffer_bytes; limit != 0 && allocation.size > limit)
    return unsupported("a buffer of ", bytes, " bytes is larger than the driver's limit of ", limit);
  VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                            .size = allocation.size,
                            .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (placement == Placement::device) buffer.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
  VKNORM_VK_CREATE(context, Buffer, allocation.buffer, buffer);

  const VolkDeviceTable& vk = context.vk;
  VkMemoryRequirements needs{};
  vk.vkGetBufferMemoryRequirements(context.handles.device, *allocation.buffer, &needs);
  VKNORM_LET(type, choose_type(context.physical, needs, placement, bytes));
  const VkMemoryAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type};
  VKNORM_TRY(context.create_object(allocation.memory, "vkAllocateMemory", vk.vkAllocateMemory,
                                   vk.vkFreeMemory, info));
  VKNORM_VK_CALL(context, vkBindBufferMemory, *allocation.buffer, *allocation.memory, 0);
  if (placement == Placement::staging)
    VKNORM_VK_CALL(context, vkMapMemory, *allocation.memory, 0, VK_WHOLE_SIZE, 0, &allocation.mapped);
  return allocation;
}

/// Copies and waits. The barriers order the copy after all that was submitted, and before all that will be.
Status copy(Runtime& runtime, const Allocation& source, const Allocation& destination,
            const VkBufferCopy& region) {
  constexpr Access kEarlierWrites{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                                  VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
  constexpr Access kCopy{VK_PIPELINE_STAGE_TRANSFER_BIT,
                         VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
  constexpr Access kLaterUse{
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT,
      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
  CommandBuffer& commands = runtime.copy_commands;
  VKNORM_TRY(commands.begin());
  record_barrier(runtime.context, commands.get(), kEarlierWrites, kCopy);
  runtime.context.vk.vkCmdCopyBuffer(commands.get(), *source.buffer, *destination.buffer, 1, &region);
  record_barrier(runtime.context, commands.get(), kCopy, kLaterUse);
  VKNORM_TRY(commands.end());
  return commands.submit_and_wait();
}

class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(std::shared_ptr<Runtime> runtime, Allocation allocation)
      : runtime_(std::move(runtime)), allocation_(std::move(allocation)) {}

  BufferRange range() const override { return buffer_range(*allocation_.buffer, 0, allocation_.size); }

  Status write(const void* data, size_t bytes, uint64_t offset) override {
    return stage_in_pieces(bytes, offset, [&](size_t done, size_t size) {
      std::memcpy(runtime_->staging.mapped, static_cast<const std::byte*>(data) + done, size);
      return copy(*runtime_, runtime_->staging, allocation_, {.dstOffset = offset + done, .size = size});
    });
  }

  Status read(void* data, size_t bytes, uint64_t offset) const override {
    return stage_in_pieces(bytes, offset, [&](size_t done, size_t size) {
      VKNORM_TRY(copy(*runtime_, allocation_, runtime_->staging, {.srcOffset = offset + done, .size = size}));
      std::memcpy(static_cast<std::byte*>(data) + done, runtime_->staging.mapped, size);
      return Status();
    });
  }

 private:
  /// Locks the staging buffer, grows it if that helps, and calls move_piece(bytes done, size of the piece)
  /// until `bytes` are done.
  template <typename MovePiece>
  Status stage_in_pieces(size_t bytes, uint64_t offset, const MovePiece& move_piece) const {
    if (offset > allocation_.size || bytes > allocation_.size - offset)
      return invalid(bytes, " bytes at offset ", offset, " do not fit a buffer of ", allocation_.size);
    const std::lock_guard lock(runtime_->staging_mutex);
    const size_t piece = std::bit_ceil(std::clamp(bytes, kMinStagingBytes, kMaxStagingBytes));
    if (runtime_->staging.size < piece) {
      VKNORM_LET(larger, allocate(runtime_->context, piece, Placement::staging));
      std::swap(runtime_->staging, larger);
    }
    for (size_t done = 0; done < bytes; done += piece)
      VKNORM_TRY(move_piece(done, std::min(bytes - done, piece)));
    return {};
  }

  std::shared_ptr<Runtime> runtime_;
  Allocation allocation_;
};

}  // namespace

Result<std::unique_ptr<Buffer>> make_buffer(std::shared_ptr<Runtime> runtime, uint64_t bytes) {
  VKNORM_LET(allocation, allocate(runtime->context, bytes, Placement::device));
  return {std::make_unique<DeviceBuffer>(std::move(runtime), std::move(allocation))};
}

Result<std::shared_ptr<const BufferRange>> upload_weights(const std::shared_ptr<Runtime>& runtime,
                                                          const void* data, size_t bytes) {
  const std::lock_guard lock(runtime->weights_mutex);
  std::shared_ptr<Buffer> block = runtime->weight_block.lock();
  uint64_t offset = runtime->weight_block_used;
  if (block == nullptr || bytes >= kWeightBlockBytes - offset) {
    VKNORM_LET(fresh, make_buffer(runtime, std::max<uint64_t>(bytes, kWeightBlockBytes)));
    block = std::move(fresh);
    offset = 0;
  }
  const BufferRange range{block->range().handle, offset, padded_size(bytes)};
  // Large weights have their block to themselves, and small ones go on filling the earlier one.
  if (bytes < kWeightBlockBytes) {
    runtime->weight_block = block;
    runtime->weight_block_used =
        offset + static_cast<uint64_t>(round_up(static_cast<int64_t>(range.size), kWeightAlignment));
  }
  VKNORM_TRY(block->write(data, bytes, offset));
  // The range has nothing to destroy. Its deleter only keeps the block alive.
  return own(range, [block](const BufferRange& /*owned*/) {});
}

}  // namespace vknorm::vulkan
