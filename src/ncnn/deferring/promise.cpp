#include "ncnn/deferring/promise.h"

namespace vknorm::plugin {

ncnn::VkMat Promise::make(Member& member, GpuBlobs inputs, const BlobShape& shape, const ncnn::Option& opt) {
  auto* promise = new Promise(member, shape, opt.blob_vkallocator);
  const Weights& weights = member.original.weights();
  if (member.graph.is_constant(member.node.top())) {
    if (inputs.empty() && !weights.host().empty()) promise->constant = member.node.index;
    if (!inputs.empty() && behind(inputs[0]) != nullptr) promise->constant = behind(inputs[0])->constant;
  }
  // An extraction that fails leaves its promises open. Like the blobs whose commands ncnn then drops, they
  // have no values, but they must have memory to read.
  const ncnn::VkMat& largest = inputs.empty()
                                   ? weights.device()
                                   : *std::ranges::max_element(inputs, {}, &ncnn::VkMat::buffer_capacity);
  if (!largest.empty()) promise->point_at(*largest.data);
  promise->inputs = std::move(inputs);
  ncnn::VkMat blob(0, promise, sizeof(float), promise);
  shape.assign_to(blob);
  blob.refcount = &promise->refcount;
  blob.addref();
  return blob;
}

void Promise::point_at(const ncnn::VkBufferMemory& block) {
  const int references = refcount;
  static_cast<ncnn::VkBufferMemory&>(*this) = block;
  refcount = references;
}

Promise* Promise::behind(const ncnn::VkMat& blob) {
  // Only in a promise are the memory and the allocator parts of one object. This compares their addresses.
  auto* promise = static_cast<Promise*>(blob.data);
  return promise != nullptr && static_cast<ncnn::VkAllocator*>(promise) == blob.allocator ? promise : nullptr;
}

void Promise::fulfil(const ncnn::VkMat& result) {
  result_ = result;
  point_at(*result.data);
  allocator_ = result.allocator;
  mappable = allocator_->mappable;
  coherent = allocator_->coherent;
  inputs.clear();
}

// A program may allocate a blob of its own like one that it has extracted. That keeps the promise alive.
ncnn::VkBufferMemory* Promise::fastMalloc(size_t bytes) {
  ncnn::VkBufferMemory* block = allocator_->fastMalloc(bytes);
  if (block != nullptr) NCNN_XADD(&refcount, 1);
  return block;
}

void Promise::fastFree(ncnn::VkBufferMemory* block) {
  if (block != this) allocator_->fastFree(block);
  if (block == this || NCNN_XADD(&refcount, -1) == 1) delete this;
}

}  // namespace vknorm::plugin
