#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace vknorm {

/// The module with what it computes from specialization constants replaced by plain constants. A driver
/// that inlines before it specializes, as SwiftShader does, would otherwise compile every option that is off.
std::vector<uint32_t> fold_constants(std::span<const uint32_t> module,
                                     std::span<const uint32_t> specializations);

}  // namespace vknorm
