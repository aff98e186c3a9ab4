// Which reduction path runs inside ncnn, read from the SPIR-V of the pipelines that were made.
#include <gmock/gmock.h>

#include "base/vendors.h"
#include "support/spirv_facts.h"
#include "test_net.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;

bool has_probed(const plugin::NcnnBackend& backend) {
  return backend.state().spirv.kernels().size() > layer_kernels(backend).size();
}

class NcnnSubgroups : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!profile_.subgroups) GTEST_SKIP() << "the device has no subgroup operations";
  }

  bool is_probed() const { return profile_.driver_id != driver::kNvidiaProprietary; }

  /// Runs a LayerNorm, which must come out right, and says whether its one kernel has subgroup operations.
  bool runs_with_subgroups(const TestNet& net) const {
    EXPECT_TRUE(sample_.check(net.run({sample_.feed}), DType::f32));
    const std::vector<Kernel> kernels = layer_kernels(*net.backend());
    EXPECT_EQ(kernels.size(), 1);
    return testing::spirv_facts(kernels.at(0)).subgroups;
  }

  /// What is logged when the real device is vetted under `profile_`. A net must then avoid subgroups.
  std::string log_of_distrust(bool probe) const {
    const auto state = std::make_shared<plugin::DeviceState>(profile_);
    plugin::NcnnBackend backend(ncnn::get_gpu_device(), state);
    std::string log = log_of([&] { EXPECT_TRUE(backend.vet_subgroups(probe).ok()); });
    EXPECT_FALSE(runs_with_subgroups(TestNet(sample_.model, {.state = state})));
    return log;
  }

  const Sample sample_ = make_sample({.op = Op::layernorm}, {.shape = {4, 2, 256}});
  DeviceProfile profile_ = plugin::profile_of(ncnn::get_gpu_info(), gpu_options());
};

TEST_F(NcnnSubgroups, AreNotProbedOnNvidiasDriver) {
  profile_.driver_id = driver::kNvidiaProprietary;
  const TestNet net(sample_.model, {.state = std::make_shared<plugin::DeviceState>(profile_)});
  EXPECT_TRUE(runs_with_subgroups(net));
  EXPECT_FALSE(has_probed(*net.backend()));
}

TEST_F(NcnnSubgroups, AreProbedAtLoadAndThenUsed) {
  if (!is_probed()) GTEST_SKIP() << "this driver is not probed";
  const TestNet net(sample_.model);
  EXPECT_TRUE(has_probed(*net.backend()));
  EXPECT_EQ(net.backend()->dispatch_count(), 1);
  EXPECT_TRUE(runs_with_subgroups(net));

  const TestNet second(sample_.model);
  EXPECT_EQ(second.dispatch_count(), 0) << "the second net should not probe again";
}

TEST_F(NcnnSubgroups, AreUsedWithoutAProbeOnRequest) {
  if (!is_probed()) GTEST_SKIP() << "this driver is not probed";
  const TestNet net(sample_.model, {.options = {.probe = false}});
  EXPECT_TRUE(runs_with_subgroups(net));
  EXPECT_FALSE(has_probed(*net.backend()));
  EXPECT_TRUE(has_probed(*TestNet(sample_.model).backend())) << "another net still wants its probe";
}

TEST_F(NcnnSubgroups, AreLeftWhenTheDriverOverstatesTheirSize) {
  profile_.driver_id = 0;  // So that it is probed.
  profile_.subgroup_size *= 2;
  profile_.subgroup_size_control = false;
  profile_.subgroup_size_verified = true;
  if (!profile_.subgroup_shuffle) GTEST_SKIP() << "without shuffles, the size does not matter";
  EXPECT_THAT(log_of_distrust(true), HasSubstr("the subgroup probe failed"));
}

TEST_F(NcnnSubgroups, AreLeftOnADriverKnownToCrashEvenWithoutAProbe) {
  profile_.vendor_id = 0x1002;  // AMD, through MoltenVK.
  profile_.driver_id = 14;
  EXPECT_THAT(log_of_distrust(false), HasSubstr("known to crash"));
}

TEST_F(NcnnSubgroups, GoWithoutShufflesOnQualcommsDriver) {
  if (!profile_.subgroup_shuffle) GTEST_SKIP() << "the device has no shuffles";
  profile_.vendor_id = 0x5143;
  profile_.driver_id = 8;
  const TestNet net(sample_.model, {.state = std::make_shared<plugin::DeviceState>(profile_)});
  EXPECT_TRUE(runs_with_subgroups(net));
  EXPECT_FALSE(testing::spirv_facts(layer_kernels(*net.backend()).at(0)).shuffles);
}

TEST(NcnnOptions, NoModuleHasSubgroupOperationsWhenTheyAreOff) {
  NetSetup setup;
  setup.opt.use_subgroup_ops = false;
  for (const Op op : {Op::layernorm, Op::rmsnorm, Op::groupnorm, Op::instancenorm, Op::fwht}) {
    const Sample sample = make_sample({.op = op}, {.shape = {4, 2, 256}});
    const TestNet net(sample.model, setup);
    EXPECT_TRUE(sample.check(net.run({sample.feed}), DType::f32));
    const std::vector<Kernel> kernels = net.backend()->state().spirv.kernels();
    ASSERT_THAT(kernels, ::testing::SizeIs(1));
    EXPECT_FALSE(testing::spirv_facts(kernels[0]).subgroups);
  }
}

}  // namespace
}  // namespace vknorm::test
