#pragma once

#include "ncnn/fusion/decisions.h"
#include "ncnn/layers/original.h"

namespace vknorm::plugin {

/// A layer whose work can be put off, with all that it takes to do that work later.
struct Member {
  const Node& node;
  Original& original;
  Decisions* decisions;  ///< Of its region, if it is in one.
};

/// The memory of a blob that has not been computed yet. ncnn passes such a blob on, counts its references and
/// frees it like any other. That goes through the blob's allocator, which is therefore the promise too.
class Promise final : public ncnn::VkBufferMemory, public ncnn::VkAllocator {
 public:
  /// A blob of this shape that `member` will compute from `inputs`. `constant` is as in Value.
  static ncnn::VkMat make(const Member& member, std::vector<ncnn::VkMat> inputs, const BlobShape& shape,
                          int constant, const ncnn::Option& opt);

  /// Null for an ordinary blob.
  static Promise* behind(const ncnn::VkMat& blob);

  /// Null for an ordinary blob, or one that has its data by now.
  static Promise* open_behind(const ncnn::VkMat& blob);

  bool is_open() const { return result_.empty(); }

  /// From now on every copy of the blob has the memory of `result`, which nothing else may use.
  void fulfil(const ncnn::VkMat& result);

  const Member member;  ///< Valid only while the promise is open, since a program may keep a blob for longer.
  const BlobShape shape;
  const int constant;
  std::vector<ncnn::VkMat> inputs;

  ncnn::VkBufferMemory* fastMalloc(size_t bytes) override;
  void fastFree(ncnn::VkBufferMemory* block) override;
  int flush(ncnn::VkBufferMemory* block) override { return allocator_->flush(own_or(block)); }
  int invalidate(ncnn::VkBufferMemory* block) override { return allocator_->invalidate(own_or(block)); }
  ncnn::VkImageMemory* fastMalloc(int, int, int, size_t, int) override { return nullptr; }
  void fastFree(ncnn::VkImageMemory* /*image*/) override {}

 private:
  Promise(const Member& given, const BlobShape& sizes, int memory_data, ncnn::VkAllocator* allocator);

  ncnn::VkBufferMemory* own_or(ncnn::VkBufferMemory* block) { return block == this ? result_.data : block; }

  ncnn::VkAllocator* allocator_;  ///< The real one.
  ncnn::VkMat result_;
};

}  // namespace vknorm::plugin
