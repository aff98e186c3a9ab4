// The device tests show that pruned modules are valid and right; these show that they are pruned.
#include "kernel/spirv.h"
#include "planner/invented_device.h"

namespace vknorm::testing {
namespace {

constexpr uint32_t kOpAtomicOr = 241;

size_t count_in(std::span<const uint32_t> module, uint32_t opcode) {
  size_t count = 0;
  for (size_t at = spirv::kHeaderWords; at < module.size(); at += module[at] >> 16) {
    count += spirv::opcode_of(module.subspan(at)) == opcode ? 1 : 0;
  }
  return count;
}

Kernel kernel_of(const CaseBuilder& builder) {
  return expect_plan(desktop_gpu(), builder).dispatches.at(0).kernel;
}

TEST(Pruning, APlainKernelKeepsAFractionOfItsModulesBranches) {
  const Kernel kernel = kernel_of(layernorm({4, 1024}));
  const size_t all = count_in({kernel.module->words, kernel.module->word_count}, spirv::kSelectionMerge);
  EXPECT_LT(count_in(kernel_spirv(kernel), spirv::kSelectionMerge), all / 4);
}

TEST(Pruning, AnOptionsCodeStaysOnlyWhereItIsOn) {
  // Without 16-bit storage, a row of odd length shares its last word with the next.
  const CaseBuilder odd = layernorm({4, 1023}).no_16bit_storage();
  EXPECT_GT(count_in(kernel_spirv(kernel_of(odd.type(f16))), kOpAtomicOr), 0U);
  EXPECT_EQ(count_in(kernel_spirv(kernel_of(odd.type(f32))), kOpAtomicOr), 0U);
}

}  // namespace
}  // namespace vknorm::testing
