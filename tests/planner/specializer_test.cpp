// The SPIR-V that drivers get. The device tests show that it computes the right results. These show that it
// is valid, and has no code that its kernel does not need.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <span>
#include <unordered_set>

#include "kernel/specializer.h"
#include "kernel/spirv.h"
#include "planner/invented_device.h"

namespace vknorm::testing {
namespace {

using Words = std::vector<uint32_t>;

constexpr uint32_t kOpAtomicOr = 241;

/// The operands of each instruction for which `wanted(opcode)` holds.
template <typename Predicate>
std::vector<std::span<const uint32_t>> instructions(const Words& module, Predicate wanted) {
  std::vector<std::span<const uint32_t>> found;
  for (size_t at = spirv::kHeaderWords; at < module.size(); at += module[at] >> 16) {
    if (wanted(spirv::opcode_of(module[at]))) found.emplace_back(&module[at] + 1, (module[at] >> 16) - 1);
  }
  return found;
}

auto with_opcode(const Words& module, uint32_t opcode) {
  return instructions(module, [&](uint32_t other) { return other == opcode; });
}

Kernel kernel_of(const CaseBuilder& builder) {
  return expect_plan(desktop_gpu(), builder).dispatches.at(0).kernel;
}

size_t push_constants_read(const Words& module) {
  std::set<uint32_t> members;
  for (const auto variable : with_opcode(module, spirv::kVariable)) {
    if (variable[2] != spirv::kPushConstantClass) continue;
    for (const auto chain : with_opcode(module, spirv::kAccessChain)) {
      if (chain[2] == variable[1]) members.insert(chain[3]);
    }
  }
  return members.size();
}

TEST(Specializer, APlainLayerNormIsUnder20KB) {
  for (const int64_t width : {96, 768, 4096}) {
    for (const DType type : {f32, f16}) {
      const CaseBuilder norm = layernorm({4, width}).type(type);
      for (const CaseBuilder& path : {norm, norm.no_subgroups()})
        EXPECT_LT(kernel_spirv(kernel_of(path)).size() * sizeof(uint32_t), 20000U) << path.get().name;
    }
  }
}

TEST(Specializer, AnOptionsCodeStaysOnlyWhereItIsOn) {
  // Without 16-bit storage, a row of odd length shares its last word with the next.
  const CaseBuilder odd = layernorm({4, 1023}).no_16bit_storage();
  EXPECT_FALSE(with_opcode(kernel_spirv(kernel_of(odd.type(f16))), kOpAtomicOr).empty());
  EXPECT_TRUE(with_opcode(kernel_spirv(kernel_of(odd.type(f32))), kOpAtomicOr).empty());
}

TEST(Specializer, OnlyTheOperandsOfACallCostPushConstants) {
  const CaseBuilder bare = layernorm({4, 1024}).without_weights();
  // Its items, row length and eps, two offsets and their row stride.
  EXPECT_EQ(kernel_of(bare).push_count, 7U);
  EXPECT_EQ(kernel_of(layernorm({4, 1024})).push_count, 9U);
  const Kernel fused = kernel_of(bare.residual().sum().rstd());
  EXPECT_EQ(fused.push_count, 10U);
  EXPECT_EQ(push_constants_read(kernel_spirv(fused)), 10U);
}

/// What SPIRV-Tools leave of a module when they remove all dead code, or nothing if it is not valid.
Words without_dead_code(const Words& module) {
  const std::string path = ::testing::TempDir() + "vknorm_module_" +
                           std::to_string(::testing::UnitTest::GetInstance()->start_timestamp());
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(module.data()), static_cast<std::streamsize>(module.size() * 4));
  const std::string arguments = (module[1] > 0x10000 ? " vulkan1.1 '" : " vulkan1.0 '") + path + "'";
  const std::string command =
      "'" VKNORM_SPIRV_VAL "' --target-env" + arguments +
      " && '" VKNORM_SPIRV_OPT
      "' --skip-validation --eliminate-dead-branches --eliminate-dead-code-aggressive '" +
      path + "' -o '" + path + "'";
  Words left(std::system(command.c_str()) == 0 ? std::filesystem::file_size(path) / 4 : 0);
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(left.data()), static_cast<std::streamsize>(left.size() * 4));
  std::filesystem::remove(path);
  return left;
}

TEST(Modules, OfEveryCaseAreValidAndHaveNoDeadCode) {
  std::unordered_set<Kernel, KernelHash> seen;
  const auto count = [](const Words& module) {
    return instructions(module, [](uint32_t) { return true; }).size();
  };
  for (const Case& c : all_cases()) {
    const Result<Planned> planned = plan_case(desktop_gpu(), c);
    ASSERT_TRUE(succeeded(planned.status())) << c.name;
    for (const SeenDispatch& dispatch : planned->dispatches) {
      if (!seen.insert(dispatch.kernel).second) continue;
      SCOPED_TRACE(c.name + ", " + dispatch.strategy);
      const Words module = kernel_spirv(dispatch.kernel);
      const Words left = without_dead_code(module);
      ASSERT_FALSE(left.empty()) << "it is not valid";
      EXPECT_EQ(count(module), count(left));
      EXPECT_EQ(with_opcode(module, spirv::kFunction).size(), 1U);
    }
  }
  EXPECT_GT(seen.size(), all_cases().size() / 2);
}

}  // namespace
}  // namespace vknorm::testing
