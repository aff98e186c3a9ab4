#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace vknorm {

/// The module without the branches that its constants rule out, and without the functions that only those
/// call. Drivers inline first, so they would spend most of their time on the options that are off.
std::vector<uint32_t> prune_branches(std::span<const uint32_t> module);

}  // namespace vknorm
