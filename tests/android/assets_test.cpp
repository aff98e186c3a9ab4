// The loaders for Android's assets, through ncnn's own reader of them.
#include <fstream>

#include <gmock/gmock.h>
#include <layer_type.h>
#include <vknorm/ncnn.h>

namespace {

using ::testing::HasSubstr;

const std::string kText = "7767517\n3 3\nInput x 0 1 x\nRMSNorm norm 1 1 x n 2=0\nReLU relu 1 1 n y";

std::string binary_param() {
  namespace type = ncnn::LayerType;
  constexpr int kEnd = -233;
  const std::vector<std::vector<int>> lines = {{7767517, 3, 3},
                                               {type::Input, 0, 1, 0, kEnd},
                                               {type::RMSNorm, 1, 1, 0, 1, 2, 0, kEnd},
                                               {type::ReLU, 1, 1, 1, 2, kEnd}};
  std::string bytes;
  for (const std::vector<int>& line : lines)
    bytes.append(reinterpret_cast<const char*>(line.data()), line.size() * sizeof(int));
  return bytes;
}

/// The parameter says whether the file is text.
class Assets : public ::testing::TestWithParam<bool> {
 protected:
  Assets() { net_.opt.use_vulkan_compute = true; }
  ~Assets() override { EXPECT_EQ(assets_.open_assets, 0); }

  static std::string contents() { return GetParam() ? kText : binary_param(); }
  static void write(const std::string& bytes) { std::ofstream("asset", std::ios::binary) << bytes; }

  int load(const auto&... arguments) {
    return GetParam() ? vknorm::load_param(net_, arguments...) : vknorm::load_param_bin(net_, arguments...);
  }

  AAssetManager assets_;
  ncnn::Net net_;
};

TEST_P(Assets, LoadByNameWithOptions) {
  write(contents());
  ASSERT_EQ(load(&assets_, "asset"), 0);
  EXPECT_EQ(vknorm::describe_fusions(net_), "1 RMSNorm+ReLU\n");
  ASSERT_EQ(load(&assets_, "asset", vknorm::LoadOptions{.disable = {"RMSNorm"}}), 0);
  EXPECT_THAT(vknorm::describe_fusions(net_), HasSubstr("it is turned off"));
}

TEST_P(Assets, LoadFromWhereAnOpenOneStandsAndLeaveItOpen) {
  write("head" + contents());
  AAsset* asset = AAssetManager_open(&assets_, "asset", AASSET_MODE_BUFFER);
  AAsset_seek(asset, 4, SEEK_SET);
  EXPECT_EQ(load(asset), 0);
  EXPECT_EQ(vknorm::describe_fusions(net_), "1 RMSNorm+ReLU\n");
  AAsset_seek(asset, 4, SEEK_SET);
  EXPECT_EQ(load(asset, vknorm::LoadOptions{.disable = {"RMSNorm"}}), 0);
  EXPECT_THAT(vknorm::describe_fusions(net_), HasSubstr("it is turned off"));
  ASSERT_EQ(assets_.open_assets, 1);
  AAsset_close(asset);
}

TEST_P(Assets, NameOneThatIsAbsent) {
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(load(&assets_, "absent.param"), -1);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("cannot open the asset absent.param"));
}

TEST_P(Assets, RefuseAndCloseOneThatIsCutShort) {
  write(contents().substr(0, 20));
  EXPECT_EQ(load(&assets_, "asset"), -1);
}

INSTANTIATE_TEST_SUITE_P(TextOrBinary, Assets, ::testing::Bool());

}  // namespace
