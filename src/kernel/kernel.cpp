#include "kernel/kernel.h"

#include <functional>
#include <string_view>
#include <type_traits>

namespace vknorm {
namespace {

static_assert(std::has_unique_object_representations_v<Kernel>, "a kernel is compared and hashed as bytes");

std::string_view bytes_of(const Kernel& kernel) {
  return {reinterpret_cast<const char*>(&kernel),
          offsetof(Kernel, specializations) + kernel.specialization_count * sizeof(uint32_t)};
}

}  // namespace

bool operator==(const Kernel& a, const Kernel& b) {
  return bytes_of(a) == bytes_of(b);
}

size_t KernelHash::operator()(const Kernel& kernel) const {
  return std::hash<std::string_view>{}(bytes_of(kernel));
}

}  // namespace vknorm
