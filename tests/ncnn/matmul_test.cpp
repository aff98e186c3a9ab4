// MatMul on the GPU, against stock ncnn on the CPU.
#include "runs_fixture.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

class NcnnMatMul : public NcnnRuns {
 protected:
  void SetUp() override {
    if (!plugin::MatrixProduct::kExists) GTEST_SKIP() << "this ncnn has no shader for batches of products";
  }

  static std::string script_for(bool transposes) {
    return concat("a = neg x; b = neg r; p = MatMul a b transposes_second=", transposes ? 1 : 0,
                  "; y = neg p");
  }
};

TEST_F(NcnnMatMul, RunsOnTheGpuWithBatchesAndBroadcasts) {
  for (const DType type : {DType::f32, DType::f16}) {
    for (const bool transposes : {false, true}) {
      const std::string script = script_for(transposes);
      TestNet net(model_of_script(script), loading(type));
      for (const auto& [first, second] : {std::pair("", ""),
                                          {"4x", "4x"},
                                          {"3x", ""},
                                          {"", "8x"},
                                          {"1x", "3x"},
                                          {"4x3x", "4x3x"},
                                          {"2x3x", "2x1x"},
                                          {"2x3x", ""},
                                          {"2x1x", "2x3x"},
                                          {"2x3x", "3x"},
                                          {"1x3x", "3x"},
                                          {"3x1x", "3x1x"}}) {
        for (const auto& [m, k, n] : {std::array{7, 9, 5}, {36, 16, 40}}) {
          const std::string inputs =
              concat(first, m, "x", k, " ", second, transposes ? n : k, "x", transposes ? k : n);
          SCOPED_TRACE(concat(inputs, " in ", to_string(type)));
          const int batch = kHasBatches && std::string_view(first) == "4x" ? 2 : 1;
          expect_stock_result(script, net, noise_of_sizes(inputs, batch), type == DType::f32 ? 2e-5 : 1e-3);
          EXPECT_EQ(describe_fusions(net.net()), "1 MatMul on the GPU\n");
        }
      }
    }
  }
}

TEST_F(NcnnMatMul, TakesVectors) {
  for (const bool transposes : {false, true}) {
    TestNet net(model_of_script(script_for(transposes)), loading(DType::f16));
    for (const char* inputs :
         {"9 9", "8 8x8", "5x12 12", "9 3x9x9", "4x7x9 9", "3x2x4x9 9", "2x3x7x9 9", "4 2x2x4x4"}) {
      expect_stock_result(script_for(transposes), net, noise_of_sizes(inputs), 1e-3);
      EXPECT_EQ(describe_fusions(net.net()), "1 MatMul on the GPU\n") << inputs;
    }
  }
}

// Each product of these is 2^18, which fp16 cannot hold.
TEST_F(NcnnMatMul, GivesFp32ToTheProgramToTheCpuAndToAnotherProduct) {
  std::vector<Feed> feeds = noise_of_sizes("2x2x4x64 4x64 4x4");
  for (Feed& feed : feeds) feed.values.assign(feed.values.size(), *feed.name == 's' ? 1.0 / 1024 : 64);
  for (const auto& [rest, expected, moved] :
       {std::tuple{"y = MatMul a b transposes_second=1", 262144, 1},
        {"p = MatMul a b transposes_second=1; y = Squeeze p", 262144, 1},
        {"p = MatMul a b transposes_second=1; y = neg p feature_mask=16", -262144, 1},
        {"p = MatMul a b transposes_second=1; c = abs s; q = MatMul p c; y = neg q", -1024, 2}}) {
    TestNet net(model_of_script(concat("a = abs x; b = abs r; ", rest)), loading(DType::f16));
    EXPECT_EQ(net.run({feeds.begin(), feeds.begin() + 1 + moved}).blobs[0], Values(64, expected)) << rest;
    EXPECT_THAT(describe_fusions(net.net()), HasSubstr(concat(moved, " MatMul on the GPU\n"))) << rest;
  }
}

TEST_F(NcnnMatMul, WidensASharedMatrixForAProductInFp32) {
  const std::string script = "a = neg x; b = neg r; y = MatMul a b";
  for (const char* inputs : {"3x2x8 8x5", "2x8 2x3x8x4"}) {
    TestNet net(model_of_script(script), loading(DType::f16));
    expect_stock_result(script, net, noise_of_sizes(inputs), 1e-3);
    EXPECT_EQ(describe_fusions(net.net()), "1 MatMul on the GPU\n") << inputs;
  }
}

TEST_F(NcnnMatMul, CutsLongSumsIntoParts) {
  for (const auto& [inputs, transposes, type] : {std::tuple{"2x5x4096 2x3x4096", true, DType::f16},
                                                 {"2x3x2x2048 3x2048x5", false, DType::f32},
                                                 {"4096 4096", false, DType::f16}}) {
    TestNet net(model_of_script(script_for(transposes)), loading(type));
    // Both inputs are copied, and the parts' mean is taken and scaled.
    EXPECT_GE(expect_stock_result(script_for(transposes), net, noise_of_sizes(inputs), 1e-3), 4) << inputs;
    EXPECT_EQ(describe_fusions(net.net()), "1 MatMul on the GPU\n");
  }
}

TEST_F(NcnnMatMul, StaysOnTheCpuForInputsOnTheHostAndSaysSo) {
  const std::string script = "p = MatMul x r; y = neg p";
  TestNet net(model_of_script(script), loading());
  expect_stock_result(script, net, noise_of_sizes("7x9 9x5"));
  EXPECT_EQ(describe_fusions(net.net()), "on the CPU: MatMul to_p\n");
  TestNet disabled(model_of_script(script_for(false)), loading(DType::f32, {.disable = {"MatMul"}}));
  EXPECT_EQ(describe_fusions(disabled.net()), "on the CPU: MatMul to_p\n");
}

TEST_F(NcnnMatMul, AccumulatesInFp32AndGivesTheProgramFp32) {
  std::vector<Feed> feeds = noise_of_sizes("4x4096 4x4096");
  for (Feed& feed : feeds) feed.values.assign(feed.values.size(), 1);
  TestNet net(model_of_script(script_for(true)), loading(DType::f16));
  EXPECT_EQ(net.run(feeds).blobs[0], Values(16, -4096));
  EXPECT_THAT(report_fusions(net.net()).on_cpu, IsEmpty());
  for (Feed& feed : feeds) feed.values.assign(feed.values.size(), 8);
  EXPECT_EQ(net.run(feeds, {"p"}).blobs[0], Values(16, 262144));
}

TEST_F(NcnnMatMul, KeepsAttentionOnTheGpu) {
  const std::string script =
      "q = Permute x order=2; k = Permute r order=3; p = MatMul q k; c = const 1x3x7x7; t = mul p 0.3; u = "
      "add t c; "
      "w = Softmax u axis=3 new_axes=1; v = Permute s order=2; o = MatMul w v; f = Permute o order=2; y = "
      "Reshape f w=15 h=7 "
      "c=4";
  TestNet net(model_of_script(script), loading());
  // The blobs have gaps between their channels, so the products' inputs and results are copied.
  EXPECT_EQ(expect_stock_result(script, net, noise_of_sizes("4x7x3x5 4x7x3x5 4x7x3x5")), 5 + 6);
  EXPECT_EQ(describe_fusions(net.net()),
            "1 Mul+Add+Softmax\n1 run of Permute+Reshape\n2 MatMul on the GPU\n");
}

}  // namespace
}  // namespace vknorm::test
