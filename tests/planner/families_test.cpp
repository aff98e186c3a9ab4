// Stands in for tools/other-gpus, whose compilers keep changing: the plans for its cases stay within what
// those took without a spill.
#include "../../tools/other_gpus/cases.h"
#include "base/vendors.h"
#include "plan/tuning.h"
#include "planner/invented_device.h"
#include "shaders/constants.h"

namespace vknorm::testing {
namespace {

class OnFamily : public ::testing::TestWithParam<size_t> {
 protected:
  std::vector<SeenDispatch> dispatches_of(const Case& c) const {
    const Result<Planned> planned = plan(family_.device, c);
    EXPECT_TRUE(succeeded(planned.status())) << c.name;
    return planned.ok() ? planned->dispatches : std::vector<SeenDispatch>{};
  }

  const Family family_ = gpu_families()[GetParam()];
};

TEST_P(OnFamily, ModelsKeepToTheRegisterBudget) {
  for (const Case& c : other_gpus::model_cases()) {
    for (const SeenDispatch& dispatch : dispatches_of(c)) {
      uint32_t most_quads = c.operation.op == Op::fwht || c.has("scale_out") ? 8 : family_.most_norm_quads;
      if (dispatch.strategy == "hadamard/halves") most_quads = family_.most_halved_quads;
      EXPECT_LE(dispatch.kernel.specializations[shader::kQuadsId], most_quads) << c.name;
      EXPECT_LE(dispatch.kernel.local_size, family_.most_threads) << c.name;
    }
  }
}

TEST_P(OnFamily, NoNormOfAModelTakesOverThreeDispatches) {
  for (const Case& c : other_gpus::model_cases()) EXPECT_LE(dispatches_of(c).size(), 3U) << c.name;
}

TEST_P(OnFamily, RowOfUpTo8192IsOneDispatch) {
  for (const int64_t width : {1000, 2048, 3072, 4099, 5120, 8191, 8192}) {
    for (const DType type : kTypes) {
      const CaseBuilder norm = layernorm({8, width}).type(type).expect("norm/whole").expect_dispatches(1, 1);
      expect_plan(family_.device, norm);
      expect_plan(family_.device, norm.layout(pack4(0)));
      expect_plan(family_.device, norm.residual().sum());
    }
  }
}

TEST_P(OnFamily, TransformOf8192OrPacked4096IsOneDispatchWithoutScratch) {
  for (const DType type : kTypes) {
    for (const CaseBuilder& rows : {fwht({512, 8192}), fwht({512, 4096}).layout(pack4(0))})
      EXPECT_EQ(expect_plan(family_.device, rows.type(type).expect_dispatches(1, 1)).scratch_bytes, 0U);
  }
}

TEST_P(OnFamily, TransformWhoseRowSpansMoreThanABindingTakesPassesInPlaceOfHalves) {
  for (const int64_t width : {2048, 4096, 8192}) {
    const auto transposed = [&](int64_t rows) { return fwht({rows, width}).layouts(fastest(0), kDense); };
    if (expect_plan(family_.device, transposed(8)).dispatches[0].strategy == "hadamard/halves")
      expect_plan(family_.device, transposed((3 << 24) / width).expect_dispatches(2));
  }
}

TEST_P(OnFamily, ShortRowsSideBySideAreNotSplit) {
  for (const int64_t channels : {96, 640, 1536}) {
    expect_plan(family_.device,
                layernorm({1, channels, 14, 14}).over_channels().type(f16).expect("norm/whole"));
  }
}

TEST_P(OnFamily, LongRowThatSpansMoreThanABindingIsSplitAsUsual) {
  const CaseBuilder norm = layernorm({16384, 4096}).layout(fastest(0));
  EXPECT_LT(expect_plan(family_.device, norm.expect("norm/apply")).scratch_bytes * 100, 16384U * 4096 * 4);
  expect_plan(family_.device, layernorm({8, 16384}).layout(stepped(4096)).batch_invariant());
}

INSTANTIATE_TEST_SUITE_P(, OnFamily, ::testing::Range(size_t{0}, gpu_families().size()),
                         [](const auto& test) { return gpu_families()[test.param].device.name; });

TEST(Families, AppleIsKnownUnderMesaToo) {
  const auto tuning = [](uint32_t vendor_id, uint32_t driver_id) {
    return to_string(default_tuning({.vendor_id = vendor_id, .driver_id = driver_id}));
  };
  EXPECT_EQ(tuning(vendor::kMesa, driver::kHoneykrisp), tuning(vendor::kApple, driver::kMoltenVk));
  EXPECT_NE(tuning(vendor::kMesa, driver::kHoneykrisp), tuning(vendor::kMesa, 0));
}

TEST(Families, OnlyIntelRequiresASmallerSubgroupThanItReports) {
  EXPECT_EQ(subgroup_size_to_require({.vendor_id = vendor::kIntel, .subgroup_size = 32}, 8), 16U);
  EXPECT_EQ(subgroup_size_to_require({.vendor_id = vendor::kIntel, .subgroup_size = 32}, 32), 32U);
  EXPECT_EQ(subgroup_size_to_require({.vendor_id = vendor::kIntel, .subgroup_size = 8}, 8), 8U);
  EXPECT_EQ(subgroup_size_to_require({.vendor_id = vendor::kAmd, .subgroup_size = 64}, 32), 64U);
}

}  // namespace
}  // namespace vknorm::testing
