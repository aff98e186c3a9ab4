#include "device/device_test.h"

namespace vknorm::testing {
namespace {

using Conformance = ::testing::TestWithParam<size_t>;

TEST_P(Conformance, Case) {
  const Report report = expect_passes(all_cases()[GetParam()]);
  EXPECT_FALSE(report.dispatches.empty());
  RecordProperty("path", to_string(report.dispatches));
  RecordProperty("share_of_allowed_error", std::to_string(report.accuracy.worst));
}

// Those of `vknorm check`, here under validation.
TEST(QuickCases, Pass) {
  for (const Case& c : quick_cases(test_device()->profile())) expect_passes(c);
}

INSTANTIATE_TEST_SUITE_P(, Conformance, ::testing::Range(size_t{0}, all_cases().size()),
                         [](const auto& test) { return all_cases()[test.param].name; });

}  // namespace
}  // namespace vknorm::testing
