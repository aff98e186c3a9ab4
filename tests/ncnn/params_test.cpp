// A parameter means the same in whichever type it is written, in a text or a binary file, on either
// processor.
#include <gmock/gmock.h>

#include "test_net.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;

class NcnnParams : public ::testing::TestWithParam<std::tuple<bool, bool>> {
 protected:
  static bool is_binary() { return std::get<0>(GetParam()); }

  static TestNet load(const std::string& type, const std::string& params) {
    return TestNet({{type + " n 1 1 x y " + params}, noise(16, 2)},
                   {.opt = std::get<1>(GetParam()) ? gpu_options() : cpu_options(), .binary = is_binary()});
  }

  static Values result(const std::string& type, const std::string& params) {
    return load(type, params).run({{"x", {.shape = {4, 2, 8}}, noise(64, 1)}}).blobs.at(0);
  }

  static std::string refusal(const std::string& type, const std::string& params) {
    return log_of([&] { EXPECT_NE(load(type, params).load_code(), 0) << type << ' ' << params; });
  }
};

INSTANTIATE_TEST_SUITE_P(Ncnn, NcnnParams, ::testing::Combine(::testing::Bool(), ::testing::Bool()),
                         [](const auto& test) {
                           return std::string(std::get<0>(test.param) ? "binary" : "text") +
                                  (std::get<1>(test.param) ? "_gpu" : "_cpu");
                         });

TEST_P(NcnnParams, WholeFloatsAreIntegers) {
  for (const auto& [type, floats, integers] : std::vector<std::array<const char*, 3>>{
           {"LayerNorm", "0=8.0 2=1.0", "0=8 2=1"},
           {"RMSNorm", "0=8e0 2=0.0", "0=8 2=0"},
           {"GroupNorm", "0=2.0 1=4.0 3=1.0", "0=2 1=4 3=1"},
           {"InstanceNorm", "0=4.0 2=1.0", "0=4 2=1"},
           {"FWHT", "0=2.0 1=4.0 2=1.0 3=1.0 4=8.0", "0=2 1=4 2=1 3=1 4=8"},
           {"FWHT", "0=-3.0", "0=-3"}}) {
    EXPECT_TRUE(is_near(result(type, floats), result(type, integers), 0)) << type << ' ' << floats;
  }
}

TEST_P(NcnnParams, AnIntegerEpsMeansWhatItDoesToTheCurrentNcnn) {
  EXPECT_TRUE(is_near(result("RMSNorm", "1=1 2=0"),
                      result("RMSNorm", is_binary() ? "1=0.0 2=0" : "1=1.0 2=0"), 1e-6));
}

TEST_P(NcnnParams, OtherValuesAreRefusedByTheirId) {
  for (const auto& [type, count] :
       {std::pair{"LayerNorm", 3}, {"RMSNorm", 3}, {"GroupNorm", 4}, {"InstanceNorm", 3}, {"FWHT", 5}}) {
    const int float_id = std::string(type) == "FWHT" ? 0 : count - 2;
    for (int id = 0; id < count; ++id) {
      std::vector<std::string> values = {"inf", "nan"};
      if (id != float_id) values.insert(values.end(), {"2.5", "1e10"});
      if (!is_binary()) values.insert(values.end(), {"4,4", "four"});
      for (const std::string& value : values) {
        EXPECT_THAT(refusal(type, std::to_string(id) + "=" + value),
                    HasSubstr("parameter " + std::to_string(id) + " must be"));
      }
    }
  }
}

TEST_P(NcnnParams, ANegativeEpsIsLeftToNcnn) {
  const Feed feed = {"x", {.shape = {4, 2, 8}}, noise(64, 1)};
  for (const auto& [type, params] : {std::pair{"LayerNorm", "0=8 1=-0.125"},
                                     {"RMSNorm", "0=8 1=-0.125"},
                                     {"InstanceNorm", "0=4 1=-0.125"},
                                     {"GroupNorm", "1=4 2=-0.125"}}) {
    const Model model = {{std::string(type) + " n 1 1 x y " + params}, noise(16, 2)};
    const Outcome stock = TestNet(model, {.opt = cpu_options(), .plugin = false}).run({feed});
    EXPECT_TRUE(is_near(result(type, params), stock.blobs[0], 1e-5)) << type;
  }
}

TEST_P(NcnnParams, InstanceNormOfAMatrixPointsToGroupNormOnce) {
  const Sample sample = make_sample({.op = Op::instancenorm}, {.shape = {4, 50}}, "", false);
  const TestNet net = load("InstanceNorm", "0=4 1=1e-5 2=0");
  const auto log_of_run = [&](const TestNet& which) {
    return log_of([&] { EXPECT_TRUE(sample.check(which.run({sample.feed}), DType::f32)); });
  };
  EXPECT_THAT(log_of_run(net), HasSubstr("GroupNorm"));
  EXPECT_EQ(log_of_run(net), "");
  EXPECT_EQ(log_of_run(load("InstanceNorm", "0=1 1=1e-5 2=0")), "");
}

}  // namespace
}  // namespace vknorm::test
