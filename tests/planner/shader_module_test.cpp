#include "kernel/shader_module.h"

#include <cstring>
#include <fstream>
#include <iterator>
#include <string>

#include <gtest/gtest.h>

#include "shaders.inc"

namespace vknorm {
namespace {

TEST(ShaderModules, UnpackToWhatTheCompilerWrote) {
#ifdef VKNORM_SPIRV_DIR
  for (const ShaderModule* module : embedded::all) {
    std::ifstream file(std::string(VKNORM_SPIRV_DIR "/") + module->name + ".spv", std::ios::binary);
    const std::string compiled(std::istreambuf_iterator<char>(file), {});
    const std::vector<uint32_t>& words = words_of(*module);
    ASSERT_EQ(words.size() * sizeof(uint32_t), compiled.size()) << module->name;
    EXPECT_EQ(std::memcmp(words.data(), compiled.data(), compiled.size()), 0) << module->name;
    EXPECT_EQ(words[1], module->spirv_version) << module->name;
  }
#else
  GTEST_SKIP() << "this build does not compile the shaders";
#endif
}

TEST(ShaderModules, TakeUnderAnEighthOfTheirSpirv) {
  size_t stored = 0;
  size_t unpacked = 0;
  for (const ShaderModule* module : embedded::all) {
    stored += module->compressed_size;
    unpacked += words_of(*module).size() * sizeof(uint32_t);
  }
  EXPECT_LT(stored, unpacked / 8);
}

}  // namespace
}  // namespace vknorm
