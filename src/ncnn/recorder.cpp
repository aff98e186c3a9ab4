// ncnn binds a VkMat's whole allocation, and keeps that allocation's barrier state in its VkBufferMemory. A
// dispatch binds windows of allocations, so each window is handed to ncnn as an allocation of its own, and
// the state is carried over by hand.
#include <algorithm>
#include <span>

#include "ncnn/backend.h"

namespace vknorm::plugin {
namespace {

const ncnn::VkBufferMemory& allocation_of(const BufferRange& range) {
  return *reinterpret_cast<const ncnn::VkBufferMemory*>(static_cast<uintptr_t>(range.handle));
}

bool contains(const BufferRange& outer, const BufferRange& inner) {
  return outer.handle == inner.handle && outer.offset <= inner.offset &&
         inner.offset + inner.size <= outer.offset + outer.size;
}

/// A window from the start of an allocation takes in its padding too, so that one barrier settles all of it.
BufferRange widened(BufferRange range, const DeviceProfile& profile) {
  const uint64_t capacity = allocation_of(range).capacity;
  if (range.offset == 0 && capacity <= std::min<uint64_t>(profile.max_binding_bytes, INT32_MAX))
    range.size = capacity;
  return range;
}

/// The arguments of record_pipeline, kept between calls so that a call allocates nothing.
struct Arguments {
  std::array<ncnn::VkBufferMemory, kMaxBindings> windows{};
  std::vector<ncnn::VkMat> buffers;
  std::vector<ncnn::VkImageMat> no_images;
  std::vector<ncnn::vk_constant_type> constants = std::vector<ncnn::vk_constant_type>(kPushConstantWords);
};

void open_window(const BufferRange& range, bool already_guarded, ncnn::VkBufferMemory& window) {
  const ncnn::VkBufferMemory& allocation = allocation_of(range);
  window.buffer = allocation.buffer;
  window.offset = allocation.offset + range.offset;
  window.capacity = range.size;
  // ncnn records no barrier for what compute shaders have only read.
  window.access_flags = already_guarded ? VkAccessFlags{VK_ACCESS_SHADER_READ_BIT} : allocation.access_flags;
  window.stage_flags =
      already_guarded ? VkPipelineStageFlags{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT} : allocation.stage_flags;
}

void close_window(const BufferRange& range, const ncnn::VkBufferMemory& window) {
  // Without a barrier there is no new state. Weights, which threads share, always end here.
  if ((window.access_flags & VK_ACCESS_SHADER_WRITE_BIT) == 0) return;
  // The barrier covered only the window, so the rest of the allocation keeps its old state as well.
  const ncnn::VkBufferMemory& allocation = allocation_of(range);
  const bool whole = window.capacity == allocation.capacity;
  allocation.access_flags = window.access_flags | (whole ? 0 : allocation.access_flags);
  allocation.stage_flags = window.stage_flags | (whole ? 0 : allocation.stage_flags);
}

/// Makes `blob` all the bytes of `window`, whichever of these fields this version of ncnn takes the size
/// from.
void point_at(ncnn::VkBufferMemory& window, ncnn::VkMat& blob) {
  blob.data = &window;
  blob.elemsize = 1;
  blob.c = 1;
  blob.cstep = window.capacity;
#if NCNN_BATCH
  blob.n = 1;
  blob.nstep = window.capacity;
#endif
}

}  // namespace

BufferRange memory_of(const ncnn::VkMat& blob) {
  const uint64_t offset = blob.buffer_offset() - blob.data->offset;
  return {reinterpret_cast<uintptr_t>(blob.data), offset, blob.data->capacity - offset};
}

Status NcnnRecorder::record(PipelineHandle pipeline, const Dispatch& dispatch) {
  thread_local Arguments arguments;
  const std::span bindings(dispatch.bindings.data(), dispatch.kernel->binding_count);

  arguments.buffers.resize(bindings.size());
  for (size_t slot = 0; slot < bindings.size(); ++slot) {
    const BufferRange& range = bindings[slot].range;
    // In place, input and output are one window, and one barrier will do.
    const bool already_guarded = std::ranges::any_of(
        bindings.first(slot), [&](const Binding& earlier) { return contains(earlier.range, range); });
    open_window(widened(range, backend_->profile()), already_guarded, arguments.windows[slot]);
    point_at(arguments.windows[slot], arguments.buffers[slot]);
  }
  for (size_t word = 0; word < kPushConstantWords; ++word) {
    arguments.constants[word].u32 = dispatch.push_constants[word];
  }
  ncnn::Mat invocations;
  invocations.w = static_cast<int>(dispatch.grid[0] * dispatch.kernel->local_size);
  invocations.h = static_cast<int>(dispatch.grid[1]);
  invocations.c = static_cast<int>(dispatch.grid[2]);

  cmd_->record_pipeline(static_cast<const ncnn::Pipeline*>(pipeline), arguments.buffers, arguments.no_images,
                        arguments.constants, invocations);

  for (size_t slot = 0; slot < bindings.size(); ++slot) {
    close_window(bindings[slot].range, arguments.windows[slot]);
  }
  backend_->dispatch_count_.fetch_add(1, std::memory_order_relaxed);
  backend_->last_strategy_.store(dispatch.strategy, std::memory_order_relaxed);
  return {};
}

}  // namespace vknorm::plugin
