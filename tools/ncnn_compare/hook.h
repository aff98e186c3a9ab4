#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include <gpu.h>

namespace vknorm::compare {

/// Runs callbacks around each of ncnn's calls of a Vulkan function, for as long as it lives. ncnn calls
/// through pointers, and this replaces one. A function can have only one hook at a time.
template <typename Function>
class Hook {
 public:
  /// Takes the call's first argument, which is a device or a command buffer.
  using Callback = std::function<void(void* handle)>;

  Hook(
      Function& pointer, Callback before, Callback after = [](void* /*handle*/) {})
      : pointer_(pointer), real_(pointer), before_(std::move(before)), after_(std::move(after)) {
    current = this;
    if (real_ != nullptr) pointer_ = call;
  }
  Hook(const Hook&) = delete;
  ~Hook() {
    pointer_ = real_;
    current = nullptr;
  }

 private:
  /// Not a lambda, since Vulkan has a calling convention of its own on 32-bit Android and Windows.
  template <typename Returned, typename Handle, typename... Arguments>
  static VKAPI_ATTR Returned VKAPI_CALL call(Handle handle, Arguments... arguments) {
    current->before_(handle);
    if constexpr (std::is_void_v<Returned>) {
      current->real_(handle, arguments...);
      current->after_(handle);
    } else {
      const Returned result = current->real_(handle, arguments...);
      current->after_(handle);
      return result;
    }
  }

  static inline Hook* current = nullptr;

  Function& pointer_;
  Function real_;
  Callback before_;
  Callback after_;
};

}  // namespace vknorm::compare
