// The tests that need a Vulkan device. They run under the validation layer with synchronization checks.
//   VKNORM_TEST_DEVICE=N          picks a device of `vknorm devices`, instead of the best.
//   VKNORM_TEST_NO_VALIDATION=1   is for a machine without the layer, whose absence is otherwise an error.
//   VKNORM_TEST_SUBGROUP_SIZE=N   makes it an error if the device does not run subgroups of that size.
#include <cstdlib>
#include <iostream>

#include "device/device_test.h"
#include "support/plan_faults.h"

namespace vknorm::testing {
namespace {

std::shared_ptr<Device> shared_device;

bool validating() {
  return std::getenv("VKNORM_TEST_NO_VALIDATION") == nullptr;
}

class SharedDevice : public ::testing::Environment {
 public:
  void SetUp() override {
    const Result<std::shared_ptr<Device>> device = open_test_device();
    if (!device.ok()) {
      // GoogleTest would report every test as passed, beside the failure.
      std::cerr << "Cannot open the test device: " << device.status().message() << '\n';
      std::exit(EXIT_FAILURE);
    }
    shared_device = *device;
    describe();
    const DeviceProfile& profile = shared_device->profile();
    const char* lanes = std::getenv("VKNORM_TEST_SUBGROUP_SIZE");
    if (lanes != nullptr && (!profile.subgroups || std::to_string(profile.subgroup_size) != lanes)) {
      std::cerr << "Expected subgroups of " << lanes << ". " << profile.subgroup_fault << '\n';
      std::exit(EXIT_FAILURE);
    }
  }

  void TearDown() override {
    describe();
    shared_device.reset();  // Here, a leak that the layer finds still fails the run.
  }

 private:
  static void describe() {
    const DeviceProfile& profile = shared_device->profile();
    std::cout << "Device: " << profile.name << " (" << profile.driver << "), "
              << (profile.subgroups ? "subgroups of " + std::to_string(profile.subgroup_size)
                                    : "no subgroups")
              << ", " << shared_device->pipeline_count() << " pipelines, "
              << (validating() ? "under validation" : "NOT VALIDATED (VKNORM_TEST_NO_VALIDATION is set)")
              << '\n';
  }
};

}  // namespace

const std::shared_ptr<Device>& test_device() {
  return shared_device;
}

Result<std::shared_ptr<Device>> open_test_device() {
  DeviceOptions options;
  if (const char* index = std::getenv("VKNORM_TEST_DEVICE")) options.index = std::stoi(index);
  if (validating()) {
    options.on_validation_error = [](const std::string& message) { ADD_FAILURE() << message; };
  }
  return open_device(options);
}

Report expect_passes(const Case& c, const Inputs& inputs, int submissions) {
  Result<Report> report = run_case(*test_device(), c, inputs, submissions);
  EXPECT_TRUE(succeeded(report.status())) << c.name;
  if (!report.ok()) return {};
  EXPECT_EQ(test_device()->profile().subgroup_fault, "") << "the subgroup path is going untested";
  EXPECT_TRUE(none(report->faults)) << c.name << " ran as " << to_string(report->dispatches);
  EXPECT_TRUE(none(limit_faults(*narrow(test_device()->profile(), c.device), report->dispatches))) << c.name;
  // This checks the case itself. Data with a NaN must spoil some results but not all, and other data none.
  const size_t spoiled = report->accuracy.not_finite;
  const bool is_poisoned = c.data == Data::nan || c.data == Data::infinity ||
                           (c.data == Data::masked && c.operation.op == Op::logsoftmax);
  EXPECT_TRUE(is_poisoned ? spoiled > 0 && spoiled < report->outputs.output.size() : spoiled == 0) << c.name;
  return *std::move(report);
}

Report expect_passes(const Case& c) {
  return expect_passes(c, make_inputs(c));
}

}  // namespace vknorm::testing

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  ::testing::AddGlobalTestEnvironment(new vknorm::testing::SharedDevice);
  return RUN_ALL_TESTS();
}
