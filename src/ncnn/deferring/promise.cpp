#include "ncnn/deferring/promise.h"

namespace vknorm::plugin {

Promise::Promise(const Member& given, const BlobShape& sizes, int memory_data, ncnn::VkAllocator* allocator)
    : VkBufferMemory(),
      VkAllocator(allocator->vkdev),
      member(given),
      shape(sizes),
      constant(memory_data),
      allocator_(allocator) {
  refcount = 1;
}

ncnn::VkMat Promise::make(const Member& member, std::vector<ncnn::VkMat> inputs, const BlobShape& shape,
                          int constant, const ncnn::Option& opt) {
  auto* promise = new Promise(member, shape, constant, opt.blob_vkallocator);
  promise->inputs = std::move(inputs);
  ncnn::VkMat blob;
  shape.assign_to(blob);
  blob.data = promise;
  blob.allocator = promise;
  blob.refcount = &promise->refcount;
  return blob;
}

Promise* Promise::behind(const ncnn::VkMat& blob) {
  // Only in a promise are the memory and the allocator parts of one object. This compares their addresses.
  auto* promise = static_cast<Promise*>(blob.data);
  return promise != nullptr && static_cast<ncnn::VkAllocator*>(promise) == blob.allocator ? promise : nullptr;
}

Promise* Promise::open_behind(const ncnn::VkMat& blob) {
  Promise* promise = behind(blob);
  return promise != nullptr && promise->is_open() ? promise : nullptr;
}

void Promise::fulfil(const ncnn::VkMat& result) {
  result_ = result;
  const int references = refcount;
  static_cast<ncnn::VkBufferMemory&>(*this) = *result.data;
  refcount = references;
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
