// Devices that exist only as profiles, and what the layers would record on them.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "conformance/planning.h"
#include "conformance/table.h"
#include "support/assertions.h"

namespace vknorm::testing {

using namespace conformance;

/// The least that Vulkan guarantees.
DeviceProfile minimum_device();

/// A current desktop GPU, with the measured tuning.
DeviceProfile desktop_gpu();

/// What the compilers that tools/other-gpus runs can take without a spill.
struct Family {
  DeviceProfile device;
  uint32_t most_threads;
  uint32_t most_norm_quads;        ///< Of one thread.
  uint32_t most_halved_quads = 8;  ///< In a transform by halves.
};

/// One GPU for each tuning, as Mesa describes it.
std::vector<Family> gpu_families();

/// All of those and others, with subgroup sizes of 0 and 4 to 128. Their names suit a test's name.
std::vector<DeviceProfile> invented_devices();

/// What the case's layer records for these operands, on the device narrowed as the case says. It fails
/// the test if that breaks a limit, needs a feature that is off, or binds memory that it should not.
Result<Planned> plan(const DeviceProfile& device, const Case& c, const Operands& operands);
Result<Planned> plan(const DeviceProfile& device, const Case& c);

/// Fails the test on a refusal too, and on another path than the case expects.
Planned expect_plan(const DeviceProfile& device, const CaseBuilder& builder);

class OnInventedDevice : public ::testing::TestWithParam<size_t> {
 protected:
  const DeviceProfile device_ = invented_devices()[GetParam()];
};

}  // namespace vknorm::testing
