#include "planner/invented_device.h"

#include <algorithm>

#include "base/vendors.h"
#include "conformance/placement.h"
#include "support/plan_faults.h"

namespace vknorm::testing {
namespace {

DeviceProfile tuned(DeviceProfile profile, const std::string& name) {
  profile.name = name;
  profile.tuning = default_tuning(profile);
  return profile;
}

}  // namespace

DeviceProfile minimum_device() {
  return tuned({}, "minimum");
}

DeviceProfile desktop_gpu() {
  return tuned({.kind = DeviceKind::discrete_gpu,
                .vendor_id = 0x10de,
                .device_id = 0x2330,
                .max_invocations = 1024,
                .max_shared_bytes = 49152,
                .max_grid = {INT32_MAX, 65535, 65535},
                .max_binding_bytes = UINT32_MAX,
                .binding_alignment = 16,
                .max_bindings = 1 << 20,
                .storage_16bit = true,
                .subgroups = true,
                .subgroup_shuffle = true,
                .subgroup_size = 32,
                .subgroup_size_control = true,
                .max_workgroup_subgroups = 32,
                .compute_units = 132},
               "desktop");
}

std::vector<Family> gpu_families() {
  const auto gpu = [](const char* name, uint32_t vendor_id, uint32_t device_id, uint32_t shared_kib,
                      uint32_t lanes) {
    return tuned({.kind = DeviceKind::integrated_gpu,
                  .vendor_id = vendor_id,
                  .device_id = device_id,
                  .max_invocations = 1024,
                  .max_shared_bytes = shared_kib * 1024,
                  .binding_alignment = 16,
                  .max_bindings = 24,
                  .storage_16bit = lanes != 0,
                  .subgroups = lanes != 0,
                  .subgroup_shuffle = lanes != 0,
                  .subgroup_size = lanes,
                  .subgroup_size_verified = lanes != 0},
                 std::string("family_") + name);
  };
  return {{gpu("adreno_610", vendor::kQualcomm, 0x06010000, 16, 0), 128, 4, 16},
          {gpu("adreno_660", vendor::kQualcomm, 0x06060001, 32, 128), 256, 4, 16},
          {gpu("adreno_702", vendor::kQualcomm, 0x07000200, 16, 0), 128, 4, 16},
          {gpu("adreno_740", vendor::kQualcomm, 0x43050a01, 32, 128), 512, 4},
          {gpu("amd_renoir", vendor::kAmd, 0x15e7, 64, 64), 512, 4},
          {gpu("apple_m1", vendor::kApple, 0, 32, 32), 512, 4},
          {gpu("intel_tiger_lake", vendor::kIntel, 0x9a49, 48, 16), 512, 6, 0},
          {gpu("mali_g52", vendor::kArm, 0x72120000, 32, 8), 256, 4},
          {gpu("mali_g610", vendor::kArm, 0xa8670000, 32, 16), 512, 4}};
}

std::vector<DeviceProfile> invented_devices() {
  std::vector<DeviceProfile> devices = {minimum_device(), desktop_gpu()};
  DeviceProfile in_ncnn = desktop_gpu();
  in_ncnn.records_each_run = true;
  in_ncnn.tuning = default_tuning(in_ncnn);
  devices.push_back(desktop_gpu());
  devices.back().name = "desktop_with_ncnn_tuning";
  devices.back().tuning = in_ncnn.tuning;
  for (const Family& family : gpu_families()) devices.push_back(family.device);
  for (const uint32_t lanes : {0, 4, 8, 16, 32, 64, 128}) {
    // Small, with a limit on invocations that is no power of two, and lanes that nobody has counted.
    devices.push_back(tuned({.kind = DeviceKind::integrated_gpu,
                             .max_invocations = 384,
                             .binding_alignment = 64,
                             .max_bindings = 16,
                             .subgroups = true,
                             .subgroup_shuffle = true,
                             .subgroup_size = lanes},
                            "phone_subgroup" + std::to_string(lanes)));
    if (lanes == 0) continue;
    // A tuning that wants more than the limit on subgroups allows.
    DeviceProfile pinned = desktop_gpu();
    pinned.subgroup_size = lanes;
    pinned.max_workgroup_subgroups = std::max(128 / lanes, 4U);
    pinned.max_shared_bytes = 32768;
    devices.push_back(tuned(pinned, "pinned_subgroup" + std::to_string(lanes)));
  }
  return devices;
}

Result<Planned> plan(const DeviceProfile& device, const Case& c, const Operands& operands) {
  Result<Planned> planned = plan_case(device, c, operands);
  EXPECT_NE(planned.status().code(), StatusCode::device_failure)
      << c.name << ": " << planned.status().message();
  if (planned.ok()) {
    EXPECT_TRUE(none(plan_faults(*narrow(device, c.device), *planned))) << c.name;
  }
  return planned;
}

Result<Planned> plan(const DeviceProfile& device, const Case& c) {
  return plan(device, c, place_operands(c));
}

Planned expect_plan(const DeviceProfile& device, const CaseBuilder& builder) {
  const Case& c = builder.get();
  const Result<Planned> planned = plan(device, c);
  EXPECT_TRUE(succeeded(planned.status())) << c.name;
  if (!planned.ok()) return {};
  EXPECT_TRUE(none(path_faults(*narrow(device, c.device), c.path, planned->dispatches)))
      << c.name << " is planned as " << to_string(planned->dispatches);
  return *planned;
}

INSTANTIATE_TEST_SUITE_P(, OnInventedDevice, ::testing::Range(size_t{0}, invented_devices().size()),
                         [](const auto& test) { return invented_devices()[test.param].name; });

}  // namespace vknorm::testing
