#include <algorithm>
#include <functional>
#include <string_view>
#include <type_traits>

#include "kernel/fold_constants.h"
#include "kernel/kernel.h"
#include "kernel/prune_branches.h"
#include "kernel/spirv.h"

namespace vknorm {
namespace {

static_assert(std::has_unique_object_representations_v<Kernel>, "a kernel is compared and hashed as bytes");

std::string_view bytes_of(const Kernel& kernel) {
  return {reinterpret_cast<const char*>(&kernel), sizeof kernel};
}

}  // namespace

bool operator==(const Kernel& a, const Kernel& b) {
  return bytes_of(a) == bytes_of(b);
}

size_t KernelHash::operator()(const Kernel& kernel) const {
  return std::hash<std::string_view>{}(bytes_of(kernel));
}

std::vector<uint32_t> kernel_spirv(const Kernel& kernel) {
  using namespace spirv;  // NOLINT(google-build-using-namespace)
  std::vector<uint32_t> words =
      prune_branches(fold_constants({kernel.module->words, kernel.module->word_count},
                                    {kernel.specializations.data(), kernel.specialization_count}));
  for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16) {
    const Opcode opcode = opcode_of(std::span(words).subspan(at));
    if (opcode == kFunction) break;
    if (opcode == kExecutionMode && words[at + 2] == kLocalSizeMode) words[at + 3] = kernel.local_size;
    if (opcode == kDecorate && words[at + 2] == kBindingDecoration)
      words[at + 3] = kernel.binding_map[words[at + 3]];
  }
  return words;
}

}  // namespace vknorm
