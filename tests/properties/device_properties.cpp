#include "device/device_test.h"
#include "properties/choices.h"
#include "support/random_case.h"

namespace vknorm::testing {
namespace {

TEST(DeviceProperty, AgreesWithFloat64AndTouchesNoGuardByte) {
  EXPECT_TRUE(rc::check([] {
    const Case c = random_case(rapid_choice, 60000);
    DeviceProfile profile = test_device()->profile();
    if (rapid_choice(3) != 0) profile.tuning = random_tuning(rapid_choice, 8);
    const std::string description = c.name + " with " + to_string(profile.tuning);
    const auto device = test_device()->with_profile(profile);
    RC_ASSERT(device.ok());
    const Result<Report> report = run_case(**device, c);
    discard_if_unsupported(report.status(), description);
    RC_ASSERT((*device)->profile().subgroup_fault.empty());
    fail_on(report->faults, description + " ran as " + to_string(report->dispatches));
  }));
}

TEST(DeviceProperty, GeneralKernelsGiveTheFittedBits) {
  EXPECT_TRUE(rc::check([] {
    Case c = random_case(rapid_choice, 60000);
    RC_PRE(operator_of(c.operation.op).has(Trait::channels) ||
           operator_of(c.operation.op).has(Trait::softmax));
    c.device.base_tuning = rapid_choice(2) == 0 ? BaseTuning::gpu : BaseTuning::device;
    const Result<Report> fitted = run_case(*test_device(), c);
    discard_if_unsupported(fitted.status(), c.name);
    c.device.tuning = "fitted_kernels=0";
    const Result<Report> general = run_case(*test_device(), c);
    RC_ASSERT(general.ok());
    fail_on(general->faults, c.name);
    if (!same_bits(general->outputs, fitted->outputs)) RC_FAIL(c.name + " has other bits");
  }));
}

}  // namespace
}  // namespace vknorm::testing
