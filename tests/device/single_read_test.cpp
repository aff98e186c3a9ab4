#include "device/device_test.h"

namespace vknorm::testing {
namespace {

// Which workgroups wait in vain is up to the scheduler, so it must not show in the result.
TEST(SingleRead, EscapeGivesTheSameBits) {
  for (const CaseBuilder& norm :
       {groupnorm({2, 6, 32, 40}, 2).in_place(), layernorm({3, 5000}).no_subgroups(),
        groupnorm({1, 12, 2801}, 4).layout(pack4(1)).in_place(),
        groupnorm({2, 20, 2100}, 3).uneven_groups().layout(pack4(1)).in_place().activation(Activation::silu),
        rmsnorm({2, 4099}).type(f16).residual().sum(Place::input),
        instancenorm({1, 8, 50, 50}).layout(pack4(1)).in_place().data(Data::large_mean).mean().rstd()}) {
    const Outputs patient = expect_passes(norm.single_read().get()).outputs;
    for (const int polls : {0, 1}) {
      const Outputs escaped = expect_passes(norm.single_read_escape(polls).get()).outputs;
      EXPECT_TRUE(same_bits(escaped, patient)) << norm.get().name << " with " << polls << " polls";
    }
  }
}

// Enough workgroups that on a GPU some start only after others have given up.
TEST(SingleRead, EscapeGivesTheSameBitsUnderGpuTuning) {
  const bool software = test_device()->profile().kind == DeviceKind::software;
  const CaseBuilder norm =
      groupnorm({software ? 1 : 16, 16, 256, 256}, 4).in_place().expect("norm/single-read");
  const auto outputs = [&](const char* changes) {
    return expect_passes(norm.tuning(BaseTuning::gpu, changes).get()).outputs;
  };
  const Outputs patient = outputs("single_read_tiles=128");
  EXPECT_TRUE(same_bits(outputs("single_read_tiles=128,single_read_polls=0"), patient));
  EXPECT_TRUE(same_bits(outputs("single_read_tiles=128,single_read_polls=1"), patient));
}

}  // namespace
}  // namespace vknorm::testing
