#include "device/device_test.h"

namespace vknorm::testing {
namespace {

// Which of the two runs depends on the layer's earlier calls, so it must not show in the result.
void expect_same_bits(const CaseBuilder& norm) {
  const Outputs fitted = expect_passes(norm.get()).outputs;
  EXPECT_TRUE(same_bits(expect_passes(norm.general().get()).outputs, fitted)) << norm.get().name;
}

TEST(GeneralKernels, GiveTheFittedBitsWithTeamsOfEverySize) {
  for (const int64_t length : {3, 21, 130, 1080, 9001}) {
    const Data data = length % 2 == 0 ? Data::large_mean : Data::noise;
    expect_same_bits(groupnorm({3, 6, length}, 2).data(data).mean().rstd().tuning(BaseTuning::gpu));
    expect_same_bits(
        instancenorm({3, 12, length}).type(f16).layout(pack4(1)).in_place().tuning(BaseTuning::gpu));
    expect_same_bits(groupnorm({3, 6, length}, 2).type(bf16).no_subgroups().in_place());
    expect_same_bits(instancenorm({2, 24, length}).layout(fastest(1)).tuning(BaseTuning::phone));
  }
}

TEST(GeneralKernels, GiveTheFittedBitsOfSplitGroups) {
  const CaseBuilder norm = groupnorm({2, 12, 50, 51}, 2).activation(Activation::silu).mean().rstd();
  expect_same_bits(norm.single_read().in_place());
  expect_same_bits(norm.layout(pack4(1)).data(Data::large_mean).single_read());
  expect_same_bits(norm.layout(padded(1, 1)).type(f16).split());
  expect_same_bits(norm.layout(fastest(1)).tuning(BaseTuning::gpu));
  expect_same_bits(rmsnorm({2, 20001}).residual().sum().split_in_laps());
  expect_same_bits(instancenorm({1, 2, 700, 701}).split().expect("norm/merge"));
  expect_same_bits(
      grn({1, 14, 14, 96}).channels_last().type(f16).tuning(BaseTuning::gpu).expect_dispatches(2, 2));
}

}  // namespace
}  // namespace vknorm::testing
