// A model that does not fit its blobs, or a call out of turn, gets a message and a failure code.
#include <gmock/gmock.h>

#include "test_net.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;

struct Misfit {
  const char* name;
  const char* line;
  int weights;
  Dims shape;
  const char* message;
};

class NcnnMisfit : public ::testing::TestWithParam<Misfit> {};

INSTANTIATE_TEST_SUITE_P(
    Ncnn, NcnnMisfit,
    ::testing::ValuesIn(std::vector<Misfit>{
        {"few_weights",
         "LayerNorm n 1 1 x y size=4",
         8,
         {4, 64},
         "LayerNorm n: it has 4 weights, but the blob's rows have 64"},
        {"many_weights", "RMSNorm n 1 1 x y size=64", 64, {8}, "64 weights, but the blob's rows have 8"},
        {"no_such_axes",
         "LayerNorm n 1 1 x y size=7",
         14,
         {4, 2, 3, 5},
         "7 weights, but the blob's rows have 30"},
        {"few_channels",
         "GroupNorm n 1 1 x y groups=2 channels=4",
         8,
         {8, 2, 2},
         "for 4 channels, but the blob has 8"},
        {"many_channels",
         "GroupNorm n 1 1 x y groups=2 channels=16 affine=0",
         0,
         {8, 2},
         "for 16 channels, but the blob has 8"},
        {"instances",
         "InstanceNorm n 1 1 x y channels=3",
         6,
         {8, 2, 2},
         "for 3 channels, but the blob has 8"},
        {"matrix_instances",
         "InstanceNorm n 1 1 x y channels=8",
         16,
         {8, 2},
         "for 8 channels, but the blob has 1"},
        {"uneven_groups",
         "GroupNorm n 1 1 x y groups=4 channels=6",
         12,
         {6, 2, 2},
         "4 groups do not divide 6 channels"},
        {"no_groups", "GroupNorm n 1 1 x y groups=0 channels=6", 12, {6, 2, 2}, "0 groups do not divide"},
        {"negative_groups",
         "GroupNorm n 1 1 x y groups=-1 channels=6",
         12,
         {6, 2, 2},
         "-1 groups do not divide"},
        {"no_size", "LayerNorm n 1 1 x y", 0, {8}, "parameter 0 must give the number of weights"},
        {"short_file", "LayerNorm n 1 1 x y size=8", 15, {8}, "the model file ends before its 8 weights"},
        {"short_signs", "FWHT n 1 1 x y signs=8", 7, {8}, "the model file ends before its 8 signs"},
        {"few_signs", "FWHT n 1 1 x y signs=8", 8, {16}, "8 signs, but the blob's rows have 16"},
        {"negative_signs", "FWHT n 1 1 x y signs=-8", 0, {8}, "cannot have -8 signs"},
        {"fwht_width", "FWHT n 1 1 x y", 0, {2, 96}, "96"},
        {"fwht_order", "FWHT n 1 1 x y order=3", 0, {2, 96}, "order"},
        {"fwht_block", "FWHT n 1 1 x y block=64", 0, {2, 96}, "block"},
    }),
    [](const auto& test) { return test.param.name; });

TEST_P(NcnnMisfit, IsRefusedOnBothProcessors) {
  const Misfit& misfit = GetParam();
  const Feed feed = {"x", {.shape = misfit.shape}, noise(element_count(misfit.shape), 1)};
  for (const ncnn::Option& opt : {gpu_options(), cpu_options()}) {
    Outcome outcome;
    const std::string log = log_of([&] {
      outcome = TestNet({{misfit.line}, noise(misfit.weights, 2)}, {.opt = opt}).run({feed});
    });
    EXPECT_NE(outcome.code, 0);
    EXPECT_EQ(outcome.dispatches, 0);
    EXPECT_THAT(log, HasSubstr(misfit.message));
  }
}

TEST(NcnnErrors, TheNetStillWorksAfterABlobThatDidNotFit) {
  const Sample sample = make_sample({.op = Op::layernorm}, {.shape = {12, 5}});
  const TestNet net(sample.model);
  EXPECT_NE(net.run({{"x", {.shape = {12, 6}}, noise(72, 1)}}).code, 0);
  EXPECT_TRUE(sample.check(net.run({sample.feed}), DType::f32));
}

TEST(NcnnErrors, RegisteringAfterLoadParamSaysSo) {
  TestNet net({{"RMSNorm n 1 1 x y affine=0"}}, {.opt = cpu_options(), .plugin = false});
  EXPECT_THAT(log_of([&] { EXPECT_EQ(register_layers(net.net()), -1); }), HasSubstr("before load_param"));
}

}  // namespace
}  // namespace vknorm::test
