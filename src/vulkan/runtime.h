#pragma once

#include "vulkan/pipelines.h"
#include "vulkan/transfer.h"

namespace vknorm::vulkan {

/// Bump-allocates weights from shared blocks: drivers allow as few as 4096 allocations, and each is slow.
struct WeightArena {
  std::mutex mutex;
  std::weak_ptr<Buffer> block;  ///< Kept alive by the weights in it.
  uint64_t used = 0;
};

/// What the profiles of one device share. Everything made from it holds a reference.
struct Runtime {
  explicit Runtime(std::unique_ptr<Context> opened)
      : context(std::move(opened)), transfer(*context), pipelines(*context) {}

  std::unique_ptr<Context> context;
  Transfer transfer;
  Pipelines pipelines;
  WeightArena weights;
};

}  // namespace vknorm::vulkan
