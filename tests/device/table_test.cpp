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

INSTANTIATE_TEST_SUITE_P(, Conformance, ::testing::Range(size_t{0}, all_cases().size()),
                         [](const auto& test) { return all_cases()[test.param].name; });

}  // namespace
}  // namespace vknorm::testing
