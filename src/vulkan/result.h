#pragma once

#include <private_volk.h>

#include <vector>

#include "base/errors.h"

namespace vknorm::vulkan {

/// A device failure that names the call and its result.
Status failure(VkResult result, const char* call);

inline Status check(VkResult result, const char* call) {
  return result == VK_SUCCESS ? Status() : failure(result, call);
}

/// Vulkan's two-call idiom: `function(arguments..., &count, items)`.
template <typename Item, typename Function, typename... Arguments>
Result<std::vector<Item>> enumerate(const char* call, Function function, Arguments... arguments) {
  uint32_t count = 0;
  VKNORM_TRY(check(function(arguments..., &count, nullptr), call));
  std::vector<Item> items(count);
  if (items.empty()) return items;  // Null would ask for the count again.
  const VkResult result = function(arguments..., &count, items.data());
  // VK_INCOMPLETE only means that an item appeared between the calls.
  if (result != VK_INCOMPLETE) VKNORM_TRY(check(result, call));
  items.resize(count);
  return items;
}

}  // namespace vknorm::vulkan
