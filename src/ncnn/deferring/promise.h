#pragma once

#include "ncnn/fusion/decisions.h"
#include "ncnn/layers/original.h"

namespace vknorm::plugin {

/// A layer whose work can be put off, with all that it takes to do that work later.
struct Member {
  const Graph& graph;
  const Node& node;
  Decisions* decisions;  ///< Of its region, if it is in one.
  Original original;
};

/// The memory of a blob that has not been computed yet. ncnn passes such a blob on, counts its references and
/// frees it like any other. That goes through the blob's allocator, which is therefore the promise too.
class Promise final : public ncnn::VkBufferMemory, public ncnn::VkAllocator {
 public:
  /// A blob of this shape that `member` will compute from `inputs`.
  static ncnn::VkMat make(Member& member, GpuBlobs inputs, const BlobShape& shape, const ncnn::Option& opt);

  /// Null for an ordinary blob.
  static Promise* behind(const ncnn::VkMat& blob);

  bool is_open() const { return result_.empty(); }

  /// From now on every copy of the blob has the memory of `result`, which nothing else may use.
  void fulfil(const ncnn::VkMat& result);

  Member& member;  ///< Valid only while the promise is open, since a program may keep a blob for longer.
  const BlobShape shape;
  int constant = -1;  ///< As in Value.
  GpuBlobs inputs;

  ncnn::VkBufferMemory* fastMalloc(size_t bytes) override;
  void fastFree(ncnn::VkBufferMemory* block) override;
  ncnn::VkImageMemory* fastMalloc(int, int, int, size_t, int) override { return nullptr; }
  void fastFree(ncnn::VkImageMemory* /*image*/) override {}

 private:
  Promise(Member& given, const BlobShape& sizes, ncnn::VkAllocator* allocator)
      : VkBufferMemory(), VkAllocator(allocator->vkdev), member(given), shape(sizes), allocator_(allocator) {}

  void point_at(const ncnn::VkBufferMemory& block);

  ncnn::VkAllocator* allocator_;  ///< The real one.
  ncnn::VkMat result_;
};

}  // namespace vknorm::plugin
