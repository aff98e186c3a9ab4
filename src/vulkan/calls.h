// Helpers for calling Vulkan: results as a Status, handles that destroy themselves, and enumerations.
#pragma once

#include <private_volk.h>

#include <map>
#include <memory>
#include <vector>

#include "base/errors.h"

namespace vknorm::vulkan {

/// Turns a VkResult into a Status. A failure names the call and the cause.
inline Status check(VkResult result, const char* call) {
  if (result == VK_SUCCESS) return {};
  const std::map<VkResult, std::string> causes = {{VK_ERROR_OUT_OF_HOST_MEMORY, "out of host memory"},
                                                  {VK_ERROR_OUT_OF_DEVICE_MEMORY, "out of device memory"},
                                                  {VK_ERROR_DEVICE_LOST, "the device was lost"},
                                                  {VK_ERROR_INITIALIZATION_FAILED, "initialization failed"},
                                                  {VK_ERROR_TOO_MANY_OBJECTS, "too many objects"}};
  const std::string cause = causes.contains(result) ? causes.at(result) : concat("VkResult ", result);
  return failure(StatusCode::device_failure, call, " failed: ", cause);
}

/// A Vulkan object, which is destroyed with the last copy of this. `*owned` is its handle.
template <typename Handle>
using Owned = std::shared_ptr<const Handle>;

/// Takes ownership of `handle`, and calls destroy(handle) in the end.
template <typename Handle, typename Destroy>
Owned<Handle> own(Handle handle, Destroy destroy) {
  return {new Handle(handle), [destroy](const Handle* owned) {
            destroy(*owned);
            delete owned;
          }};
}

/// Vulkan's two-call idiom: `function(arguments..., &count, items)`, first for the count and then for the
/// items.
template <typename Item, typename Function, typename... Arguments>
Result<std::vector<Item>> enumerate(const char* call, Function function, Arguments... arguments) {
  uint32_t count = 0;
  VKNORM_TRY(check(function(arguments..., &count, nullptr), call));
  std::vector<Item> items(count);
  if (items.empty()) return items;  // Its data() is null, which would ask for the count again.
  const VkResult result = function(arguments..., &count, items.data());
  // VK_INCOMPLETE only means that an item appeared between the calls.
  if (result != VK_INCOMPLETE) VKNORM_TRY(check(result, call));
  items.resize(count);
  return items;
}

}  // namespace vknorm::vulkan
