#pragma once

#include "vulkan/runtime.h"

namespace vknorm::vulkan {

Result<std::unique_ptr<Buffer>> make_buffer(std::shared_ptr<Runtime> runtime, uint64_t bytes);

Result<std::shared_ptr<const BufferRange>> upload_weights(const std::shared_ptr<Runtime>& runtime,
                                                          const void* data, size_t bytes);

}  // namespace vknorm::vulkan
