#include "support/spirv_facts.h"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>

#include "kernel/specializer.h"

namespace vknorm::testing {
namespace {

// From the SPIR-V specification.
constexpr size_t kHeaderWords = 5;
enum : uint32_t {
  kOpExecutionMode = 16,
  kOpCapability = 17,
  kOpTypeBool = 20,
  kOpTypeInt = 21,
  kOpTypeFloat = 22,
  kOpTypeVector = 23,
  kOpTypeArray = 28,
  kOpTypePointer = 32,
  kOpConstant = 43,
  kOpFunction = 54,
  kOpVariable = 59,
  kOpDecorate = 71,
};
enum : uint32_t {
  kCapabilityShader = 1,
  kCapabilityGroupNonUniform = 61,
  kCapabilityGroupNonUniformVote = 62,
  kCapabilityGroupNonUniformArithmetic = 63,
  kCapabilityGroupNonUniformShuffle = 65,
  kCapabilityStorageBuffer16BitAccess = 4433,
};
enum : uint32_t { kDecorationAliased = 20, kDecorationBinding = 33 };
constexpr uint32_t kExecutionModeLocalSize = 17;
constexpr uint32_t kStorageClassWorkgroup = 4;

class Reader {
 public:
  explicit Reader(const Kernel& kernel) : kernel_(kernel) {}

  SpirvFacts read() {
    const std::vector<uint32_t> words = kernel_spirv(kernel_);
    facts_.vulkan_1_0 = words[1] == 0x00010000;
    for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16) {
      const uint32_t opcode = words[at] & 0xffff;
      if (opcode == kOpFunction) break;
      instruction(opcode, std::span(words).subspan(at + 1));
    }
    for (const auto& [variable, binding] : binding_of_) {
      const bool is_aliased = std::ranges::count(aliased_variables_, variable) > 0;
      (is_aliased ? facts_.aliased_bindings : facts_.unaliased_bindings) |= 1U << binding;
    }
    return facts_;
  }

 private:
  void capability(uint32_t name) {
    const bool shuffle = name == kCapabilityGroupNonUniformShuffle || name == kCapabilityGroupNonUniformVote;
    const bool subgroup =
        shuffle || name == kCapabilityGroupNonUniform || name == kCapabilityGroupNonUniformArithmetic;
    const bool storage = name == kCapabilityStorageBuffer16BitAccess;
    facts_.shuffles |= shuffle;
    facts_.subgroups |= subgroup;
    facts_.storage_16bit |= storage;
    facts_.other_capabilities |= !subgroup && !storage && name != kCapabilityShader;
  }

  void instruction(uint32_t opcode, std::span<const uint32_t> operands) {
    const uint32_t id = operands[0];
    switch (opcode) {
      case kOpCapability:
        return capability(id);
      case kOpExecutionMode:
        if (operands[1] == kExecutionModeLocalSize)
          facts_.local_size = operands[2] * operands[3] * operands[4];
        return;
      case kOpDecorate:
        if (operands[1] == kDecorationBinding) {
          facts_.binding_count = std::max(facts_.binding_count, operands[2] + 1);
          binding_of_[id] = operands[2];
        }
        if (operands[1] == kDecorationAliased) aliased_variables_.push_back(id);
        return;
      case kOpConstant:
        values_[operands[1]] = operands[2];
        return;
      case kOpTypeBool:
      case kOpTypeInt:
      case kOpTypeFloat:
        bytes_[id] = sizeof(uint32_t);
        return;
      case kOpTypeVector:
        bytes_[id] = bytes_[operands[1]] * operands[2];
        return;
      case kOpTypeArray:
        bytes_[id] = bytes_[operands[1]] * values_[operands[2]];
        return;
      case kOpTypePointer:
        bytes_[id] = bytes_[operands[2]];
        return;
      case kOpVariable:
        if (operands[2] != kStorageClassWorkgroup || facts_.shared_bytes == UINT64_MAX) return;
        facts_.shared_bytes = bytes_[id] == 0 ? UINT64_MAX : facts_.shared_bytes + bytes_[id];
        return;
      default:
        return;
    }
  }

  const Kernel& kernel_;
  SpirvFacts facts_;
  std::map<uint32_t, uint32_t> binding_of_;
  std::vector<uint32_t> aliased_variables_;
  std::map<uint32_t, uint64_t> values_;  // Of constants.
  std::map<uint32_t, uint64_t> bytes_;   // Of types, and of what pointers point to.
};

}  // namespace

SpirvFacts spirv_facts(const Kernel& kernel) {
  // Most plans share their kernels with others, and specializing one takes longer than all other checks.
  static std::unordered_map<Kernel, SpirvFacts, KernelHash> known;
  const auto found = known.find(kernel);
  return found != known.end() ? found->second : known[kernel] = Reader(kernel).read();
}

}  // namespace vknorm::testing
