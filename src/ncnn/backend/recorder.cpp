// ncnn binds a VkMat's whole allocation, and keeps that allocation's barrier state in its VkBufferMemory. A
// dispatch binds ranges of allocations, so each range is handed to ncnn as an allocation of its own, and the
// state is carried over by hand.
#include <algorithm>
#include <span>

#include "ncnn/backend/backend.h"

namespace vknorm::plugin {
namespace {

const ncnn::VkBufferMemory& allocation_of(const BufferRange& range) {
  return *reinterpret_cast<const ncnn::VkBufferMemory*>(static_cast<uintptr_t>(range.handle));
}

bool contains(const BufferRange& outer, const BufferRange& inner) {
  return outer.handle == inner.handle && outer.offset <= inner.offset &&
         inner.offset + inner.size <= outer.offset + outer.size;
}

/// A range from the start of an allocation takes in its padding too, so that one barrier settles all of it.
BufferRange widened(BufferRange range, const DeviceProfile& profile) {
  const uint64_t capacity = allocation_of(range).capacity;
  if (range.offset == 0 && capacity <= std::min<uint64_t>(profile.max_binding_bytes, INT32_MAX))
    range.size = capacity;
  return range;
}

ncnn::VkBufferMemory as_allocation(const BufferRange& range, bool already_guarded) {
  const ncnn::VkBufferMemory& allocation = allocation_of(range);
  ncnn::VkBufferMemory bound{};
  bound.buffer = allocation.buffer;
  bound.offset = allocation.offset + range.offset;
  bound.capacity = range.size;
  // ncnn records no barrier for what compute shaders have only read.
  bound.access_flags = already_guarded ? VkAccessFlags{VK_ACCESS_SHADER_READ_BIT} : allocation.access_flags;
  bound.stage_flags =
      already_guarded ? VkPipelineStageFlags{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT} : allocation.stage_flags;
  return bound;
}

void carry_state_back(const BufferRange& range, const ncnn::VkBufferMemory& bound) {
  // Without a barrier there is no new state. Weights, which threads share, always end here.
  if ((bound.access_flags & VK_ACCESS_SHADER_WRITE_BIT) == 0) return;
  // The barrier covered only the range, so the rest of the allocation keeps its old state as well.
  const ncnn::VkBufferMemory& allocation = allocation_of(range);
  const bool whole = bound.capacity == allocation.capacity;
  allocation.access_flags = bound.access_flags | (whole ? 0 : allocation.access_flags);
  allocation.stage_flags = bound.stage_flags | (whole ? 0 : allocation.stage_flags);
}

/// Makes `blob` all the bytes of `bound`, whichever of these fields this version of ncnn takes the size
/// from.
void point_at(ncnn::VkBufferMemory& bound, ncnn::VkMat& blob) {
  blob.data = &bound;
  blob.elemsize = 1;
  blob.c = 1;
  blob.cstep = bound.capacity;
#if NCNN_BATCH
  blob.n = 1;
  blob.nstep = bound.capacity;
#endif
}

}  // namespace

BufferRange memory_of(const ncnn::VkMat& blob) {
  const uint64_t offset = blob.buffer_offset() - blob.data->offset;
  return {reinterpret_cast<uintptr_t>(blob.data), offset, blob.data->capacity - offset};
}

void await_earlier_users(const ncnn::VkMat& fresh) {
  fresh.data->access_flags = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  fresh.data->stage_flags = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
}

Status NcnnRecorder::record(PipelineHandle pipeline, const Dispatch& dispatch) {
  const std::span bindings(dispatch.bindings.data(), dispatch.kernel->binding_count);
  std::array<ncnn::VkBufferMemory, kMaxBindings> bound;
  std::vector<ncnn::VkMat> buffers(bindings.size());
  for (size_t binding = 0; binding < bindings.size(); ++binding) {
    const BufferRange& range = bindings[binding].range;
    // In place, input and output are one range, and one barrier will do.
    const bool already_guarded = std::ranges::any_of(
        bindings.first(binding), [&](const Binding& earlier) { return contains(earlier.range, range); });
    bound[binding] = as_allocation(widened(range, backend_->profile()), already_guarded);
    point_at(bound[binding], buffers[binding]);
  }
  std::vector<ncnn::vk_constant_type> constants(dispatch.kernel->push_count);
  for (size_t word = 0; word < constants.size(); ++word) constants[word].u32 = dispatch.push_constants[word];
  ncnn::Mat invocations;
  invocations.w = static_cast<int>(dispatch.grid[0] * dispatch.kernel->local_size);
  invocations.h = static_cast<int>(dispatch.grid[1]);
  invocations.c = static_cast<int>(dispatch.grid[2]);

  cmd_->record_pipeline(static_cast<const ncnn::Pipeline*>(pipeline), buffers, {}, constants, invocations);

  for (size_t binding = 0; binding < bindings.size(); ++binding) {
    carry_state_back(bindings[binding].range, bound[binding]);
  }
  if (observer != nullptr) observer->recorded(dispatch);
  backend_->dispatch_count_.fetch_add(1, std::memory_order_relaxed);
  return {};
}

}  // namespace vknorm::plugin
