#pragma once

#include <gtest/gtest.h>

#include <memory>

#include "conformance/runner.h"
#include "conformance/table.h"
#include "support/assertions.h"
#include "vknorm/device.h"

namespace vknorm::testing {

using namespace conformance;

/// The device that all tests of this process share. A validation message fails the test that is running.
const std::shared_ptr<Device>& test_device();

/// The same device, opened again, so with no pipelines.
Result<std::shared_ptr<Device>> open_test_device();

/// Runs the case, and fails the test on a refusal or a fault.
Report expect_passes(const Case& c, const Inputs& inputs, int submissions = 2);
Report expect_passes(const Case& c);

}  // namespace vknorm::testing
