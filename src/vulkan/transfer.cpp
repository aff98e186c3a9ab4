#include "vulkan/transfer.h"

#include <algorithm>
#include <cstring>

namespace vknorm::vulkan {
namespace {

constexpr size_t kMinStagingBytes = size_t{64} << 10;
constexpr size_t kMaxStagingBytes = size_t{16} << 20;

}  // namespace

Status Transfer::write(VkBuffer buffer, uint64_t offset, const void* data, size_t bytes) {
  const std::lock_guard lock(mutex_);
  VKNORM_TRY(reserve_staging(bytes));
  for (size_t done = 0; done < bytes; done += kMaxStagingBytes) {
    const size_t chunk = std::min(bytes - done, kMaxStagingBytes);
    std::memcpy(staging_.mapped, static_cast<const std::byte*>(data) + done, chunk);
    VKNORM_TRY(copy(staging_.buffer.get(), buffer, {.dstOffset = offset + done, .size = chunk}));
  }
  return {};
}

Status Transfer::read(VkBuffer buffer, uint64_t offset, void* data, size_t bytes) {
  const std::lock_guard lock(mutex_);
  VKNORM_TRY(reserve_staging(bytes));
  for (size_t done = 0; done < bytes; done += kMaxStagingBytes) {
    const size_t chunk = std::min(bytes - done, kMaxStagingBytes);
    VKNORM_TRY(copy(buffer, staging_.buffer.get(), {.srcOffset = offset + done, .size = chunk}));
    std::memcpy(static_cast<std::byte*>(data) + done, staging_.mapped, chunk);
  }
  return {};
}

Status Transfer::reserve_staging(size_t bytes) {
  const size_t size = std::bit_ceil(std::clamp(bytes, kMinStagingBytes, kMaxStagingBytes));
  if (staging_.size >= size) return {};
  VKNORM_LET(larger, allocate(context_, size, Placement::staging));
  std::swap(staging_, larger);
  return {};
}

Status Transfer::copy(VkBuffer source, VkBuffer destination, const VkBufferCopy& region) {
  constexpr Access kEarlierWrites{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
                                  VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
  constexpr Access kCopy{VK_PIPELINE_STAGE_TRANSFER_BIT,
                         VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
  constexpr Access kLaterUse{
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT,
      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
  VKNORM_TRY(commands_.begin());
  memory_barrier(context_, commands_.get(), kEarlierWrites, kCopy);
  context_.vk().vkCmdCopyBuffer(commands_.get(), source, destination, 1, &region);
  memory_barrier(context_, commands_.get(), kCopy, kLaterUse);
  VKNORM_TRY(commands_.end());
  return commands_.submit_and_wait();
}

}  // namespace vknorm::vulkan
