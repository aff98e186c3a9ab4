// The real driver, made to miscompile, misreport or refuse subgroup operations.
#include <gtest/gtest.h>

#include "conformance/runner.h"
#include "conformance/table.h"
#include "host.h"
#include "spy.h"
#include "support/assertions.h"
#include "vknorm/host.h"

namespace vknorm::testing {
namespace {

using namespace conformance;

// From the SPIR-V specification. The opcodes of each pair take the same operands.
constexpr size_t kHeaderWords = 5;
constexpr uint32_t kVersionWithSubgroups = 0x10300;
constexpr uint32_t kShuffleXor = 346, kShuffle = 345;
constexpr uint32_t kFloatAdd = 350, kFloatMax = 358;

auto miscompile(uint32_t opcode, uint32_t as) {
  return [=](std::vector<uint32_t>& spirv) {
    for (size_t at = kHeaderWords; at < spirv.size(); at += spirv[at] >> 16) {
      if ((spirv[at] & 0xffff) == opcode) spirv[at] ^= opcode ^ as;
    }
  };
}

bool has_subgroups(const std::vector<uint32_t>& spirv) {
  return spirv[1] >= kVersionWithSubgroups;
}

template <typename Properties>
Properties& chained(VkPhysicalDeviceProperties2& head, VkStructureType type) {
  static Properties absent;
  for (auto* link = static_cast<VkBaseOutStructure*>(head.pNext); link != nullptr; link = link->pNext) {
    if (link->sType == type) return *reinterpret_cast<Properties*>(link);
  }
  return absent;
}

class BadDriver : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(open(false));
    const DeviceProfile& profile = device->profile();
    if (!profile.subgroups || !profile.subgroup_shuffle || !profile.subgroup_size_control) {
      GTEST_SKIP() << "The device has no shuffles with a pinned subgroup size";
    }
  }

  void open(bool probe = true, bool subgroups = true) {
    device.reset();
    DeviceOptions options = test_options();
    options.probe = probe;
    options.subgroups = subgroups;
    const auto opened = open_device(options, Spy::get_instance_proc_addr);
    ASSERT_TRUE(succeeded(opened.status()));
    device = *opened;
  }

  std::vector<std::string> faults_of(const CaseBuilder& builder) const {
    const Result<Report> report = run_case(*device, builder.get());
    return report.ok() ? report->faults : std::vector{report.status().message()};
  }

  void expect_shared_memory_path(const std::string& reason) const {
    EXPECT_FALSE(device->profile().subgroups);
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, reason, device->profile().subgroup_fault);
    EXPECT_TRUE(none(faults_of(kNorm.expect_module("shared"))));
  }

  void pose_as(uint32_t vendor_id, VkDriverId driver_id) {
    spy.vendor_id = vendor_id;
    spy.on_properties = [=](VkPhysicalDeviceProperties2& properties) {
      chained<VkPhysicalDeviceDriverProperties>(properties,
                                                VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
          .driverID = driver_id;
    };
  }

  /// From here on, every pipeline with subgroup operations fails to build, and is counted.
  void refuse_subgroup_pipelines() {
    spy.fault = VK_ERROR_UNKNOWN;
    spy.on_shader = [this](const std::vector<uint32_t>& spirv) {
      if (!has_subgroups(spirv)) return;
      spy.fail_after = 0;
      ++refusals;
    };
  }

  const CaseBuilder kNorm = rmsnorm({3, 512});
  Spy spy;
  std::shared_ptr<Device> device;
  int refusals = 0;
};

TEST_F(BadDriver, AGoodOneIsProbedOnceAtSetUpAndTrusted) {
  EXPECT_EQ(spy.calls["vkCmdDispatch"] + spy.calls["vkQueueSubmit"], 0) << "the host skipped the probe";
  open();
  EXPECT_EQ(spy.calls["vkCmdDispatch"], 1);
  EXPECT_TRUE(device->profile().subgroups);
  EXPECT_EQ(device->profile().subgroup_fault, "");
  EXPECT_TRUE(none(faults_of(kNorm.expect_module("shuffle").expect_dispatches(1, 1))));
  EXPECT_EQ(spy.calls["vkCmdDispatch"], 2);
}

TEST_F(BadDriver, WrongShuffles) {
  spy.on_shader = miscompile(kShuffleXor, kShuffle);
  EXPECT_FALSE(faults_of(kNorm).empty()) << "unprobed, this driver gives wrong results";
  open();
  expect_shared_memory_path("subgroupShuffleXor gave");

  DeviceProfile insisting = device->profile();
  insisting.subgroups = true;
  EXPECT_TRUE(refused(device->with_profile(insisting).status(), StatusCode::unsupported, {"probe failed"}));
}

TEST_F(BadDriver, WrongSums) {
  spy.on_shader = miscompile(kFloatAdd, kFloatMax);
  EXPECT_FALSE(faults_of(kNorm.no_shuffle()).empty()) << "unprobed, this driver gives wrong results";
  open();
  expect_shared_memory_path("subgroupAdd");
}

TEST_F(BadDriver, FewerLanesThanReported) {
  spy.on_properties = [](VkPhysicalDeviceProperties2& properties) {
    auto& subgroup = chained<VkPhysicalDeviceSubgroupProperties>(
        properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
    auto& control = chained<VkPhysicalDeviceSubgroupSizeControlProperties>(
        properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
    control.minSubgroupSize = control.maxSubgroupSize = subgroup.subgroupSize *= 2;
    control.requiredSubgroupSizeStages = 0;
  };
  open();
  expect_shared_memory_path("live lanes");
}

TEST_F(BadDriver, ProbeFailsToBuild) {
  refuse_subgroup_pipelines();
  open();
  expect_shared_memory_path("probe failed to build: vkCreateComputePipelines");
  EXPECT_EQ(refusals, 1);
}

TEST_F(BadDriver, LaterPipelineFailsToBuild) {
  open();
  refuse_subgroup_pipelines();
  const Case c = instancenorm({1, 2, 256, 256}).get();  // Several passes, with scratch.
  const Inputs inputs = make_inputs(c);
  const Result<Layer> layer = ready_layer(device, c, inputs);
  ASSERT_TRUE(succeeded(layer.status()));
  const std::vector<float> input(inputs.input.begin(), inputs.input.end());
  const auto output = run(*device, *layer, c.shape, input);
  ASSERT_TRUE(succeeded(output.status()));
  EXPECT_TRUE(compare_output(c.operation.op, c.shape, f32, {output->begin(), output->end()},
                             reference(c.operation, inputs).output)
                  .ok());
  expect_shared_memory_path("a subgroup pipeline failed to build: vkCreateComputePipelines");
  EXPECT_EQ(refusals, 1) << "the driver is not asked again";
}

TEST_F(BadDriver, ListedOneSeesNoSubgroupOperationEvenUnprobed) {
  pose_as(0x1002, VK_DRIVER_ID_MOLTENVK);
  refuse_subgroup_pipelines();
  for (const bool probe : {true, false}) {
    open(probe);
    expect_shared_memory_path("known to crash");
  }
  EXPECT_EQ(refusals, 0);

  const std::string fault = device->profile().subgroup_fault;
  open(true, false);
  DeviceProfile insisting = device->profile();
  insisting.subgroups = true;
  EXPECT_TRUE(refused(device->with_profile(insisting).status(), StatusCode::unsupported, {"known to crash"}));
  device.reset();
  const auto listed = list_devices(Spy::get_instance_proc_addr);
  ASSERT_TRUE(succeeded(listed.status()));
  EXPECT_EQ((*listed)[best_device(*listed)].subgroup_fault, fault);
}

TEST_F(BadDriver, QualcommsSeesNoShuffleEvenUnprobed) {
  pose_as(0x5143, VK_DRIVER_ID_QUALCOMM_PROPRIETARY);
  spy.on_shader = miscompile(kShuffleXor, kShuffle);
  for (const bool probe : {true, false}) {
    open(probe);
    EXPECT_TRUE(device->profile().subgroups);
    EXPECT_FALSE(device->profile().subgroup_shuffle);
    EXPECT_TRUE(none(faults_of(kNorm.expect_module("arithmetic"))));
    EXPECT_TRUE(none(faults_of(fwht({9, 64}).tuning(BaseTuning::cautious).expect("hadamard/shared"))));
  }
}

TEST_F(BadDriver, TurnipIsNotAskedForFullSubgroups) {
  open();
  if (spy.stage_flags == 0) GTEST_SKIP() << "The device cannot promise full subgroups";
  spy.stage_flags = 0;
  pose_as(0x5143, VK_DRIVER_ID_MESA_TURNIP);
  open();
  EXPECT_TRUE(none(faults_of(kNorm.expect_module("shuffle"))));
  EXPECT_EQ(spy.stage_flags, 0);
}

TEST_F(BadDriver, IsNotAskedForABufferPastItsLimit) {
  spy.on_properties = [](VkPhysicalDeviceProperties2& properties) {
    chained<VkPhysicalDeviceMaintenance4Properties>(
        properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES)
        .maxBufferSize = 4096;
  };
  open(false);
  spy.calls.clear();
  EXPECT_TRUE(
      refused(device->create_buffer(4097).status(), StatusCode::unsupported, {"4097", "limit of 4096"}));
  EXPECT_EQ(spy.calls["vkCreateBuffer"], 0);
  EXPECT_TRUE(succeeded(device->create_buffer(4096).status()));
}

TEST_F(BadDriver, SubgroupsTurnedOffAreNeverCompiled) {
  refuse_subgroup_pipelines();
  open(true, false);
  expect_shared_memory_path("");
  EXPECT_TRUE(none(faults_of(fwht({3, 64}))));
  EXPECT_EQ(refusals, 0);
}

}  // namespace
}  // namespace vknorm::testing
