#include "vulkan/buffers.h"

#include <algorithm>

namespace vknorm::vulkan {
namespace {

constexpr uint64_t kWeightBlockBytes = uint64_t{1} << 20;
// The most that Vulkan lets a device ask for, so it suits any narrowed profile too.
constexpr int64_t kWeightAlignment = 256;

class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(std::shared_ptr<Runtime> runtime, Allocation allocation)
      : runtime_(std::move(runtime)), allocation_(std::move(allocation)) {}

  BufferRange range() const override { return buffer_range(allocation_.buffer.get(), 0, allocation_.size); }

  Status write(const void* data, size_t bytes, uint64_t offset) override {
    VKNORM_TRY(check_bounds(bytes, offset));
    return runtime_->transfer.write(allocation_.buffer.get(), offset, data, bytes);
  }

  Status read(void* data, size_t bytes, uint64_t offset) const override {
    VKNORM_TRY(check_bounds(bytes, offset));
    return runtime_->transfer.read(allocation_.buffer.get(), offset, data, bytes);
  }

 private:
  Status check_bounds(size_t bytes, uint64_t offset) const {
    if (offset <= allocation_.size && bytes <= allocation_.size - offset) return {};
    return invalid(bytes, " bytes at offset ", offset, " do not fit a buffer of ", allocation_.size);
  }

  std::shared_ptr<Runtime> runtime_;
  Allocation allocation_;
};

struct Weights {
  std::shared_ptr<Buffer> block;
  BufferRange range;
};

Result<Weights> reserve_weights(const std::shared_ptr<Runtime>& runtime, size_t bytes) {
  WeightArena& arena = runtime->weights;
  const std::lock_guard lock(arena.mutex);
  std::shared_ptr<Buffer> block = arena.block.lock();
  if (block == nullptr || bytes >= kWeightBlockBytes - arena.used) {
    VKNORM_LET(fresh, make_buffer(runtime, std::max<uint64_t>(bytes, kWeightBlockBytes)));
    block = std::move(fresh);
    if (bytes >= kWeightBlockBytes) return Weights{block, block->range()};
    arena.block = block;
    arena.used = 0;
  }
  const BufferRange range{block->range().handle, arena.used, padded_size(bytes)};
  arena.used += static_cast<uint64_t>(round_up(static_cast<int64_t>(range.size), kWeightAlignment));
  return Weights{block, range};
}

}  // namespace

Result<std::unique_ptr<Buffer>> make_buffer(std::shared_ptr<Runtime> runtime, uint64_t bytes) {
  VKNORM_LET(allocation, allocate(*runtime->context, bytes, Placement::device));
  return {std::make_unique<DeviceBuffer>(std::move(runtime), std::move(allocation))};
}

Result<std::shared_ptr<const BufferRange>> upload_weights(const std::shared_ptr<Runtime>& runtime,
                                                          const void* data, size_t bytes) {
  VKNORM_LET(reserved, reserve_weights(runtime, bytes));
  const auto weights = std::make_shared<const Weights>(std::move(reserved));
  VKNORM_TRY(weights->block->write(data, bytes, weights->range.offset));
  return std::shared_ptr<const BufferRange>(weights, &weights->range);
}

}  // namespace vknorm::vulkan
