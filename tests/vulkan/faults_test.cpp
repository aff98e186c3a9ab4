// Each Vulkan call that can fail does so in turn, in a program that opens a device and runs a layer.
#include <gtest/gtest.h>

#include "host.h"
#include "spy.h"
#include "support/assertions.h"
#include "vknorm/host.h"

namespace vknorm::testing {
namespace {

using Calls = std::set<std::string>;

/// Records twice, so that descriptor pools are reset too.
Status transform(const std::shared_ptr<Device>& device) {
  FWHT layer({.scale = 1});
  if (Status status = layer.load_weights({1, -1}); !status.ok()) return status;
  if (Status status = layer.create_pipeline(device); !status.ok()) return status;
  const auto buffer = device->create_buffer(2 * sizeof(float));
  if (!buffer.ok()) return buffer.status();
  const auto commands = device->create_command_list();
  if (!commands.ok()) return commands.status();
  const Tensor pair = dense_tensor(DType::f32, {2}, (*buffer)->range());
  if (Status status = layer.forward(**commands, pair, pair); !status.ok()) return status;
  if (Status status = (*commands)->reset(); !status.ok()) return status;

  const auto result = run(*device, layer, {2}, {3, 1});
  if (result.ok()) {
    EXPECT_EQ(*result, std::vector<float>({2, 4}));
  }
  return result.status();
}

void expect_survives(Spy& spy, const char* description) {
  const auto device = open_device(test_options(), Spy::get_instance_proc_addr);
  const Status status = device.ok() ? transform(*device) : device.status();
  SCOPED_TRACE("after a fault in " + spy.failed_call);
  if (spy.failed_call.empty()) {
    EXPECT_TRUE(succeeded(status));
  } else if (status.ok()) {
    // Only the building of a subgroup pipeline has a way round.
    const Status reported(StatusCode::device_failure, (*device)->profile().subgroup_fault);
    EXPECT_TRUE(refused(reported, StatusCode::device_failure, {spy.failed_call.c_str(), description}));
    EXPECT_FALSE((*device)->profile().subgroups);
  } else if (spy.fault == VK_ERROR_DEVICE_LOST) {
    EXPECT_TRUE(refused(status, StatusCode::device_failure, {description}));
    EXPECT_TRUE(!device.ok() || refused(transform(*device), StatusCode::device_failure, {description}));
  } else {
    EXPECT_TRUE(refused(status, StatusCode::device_failure, {spy.failed_call.c_str(), description}));
    EXPECT_TRUE(!device.ok() || succeeded(transform(*device)));
  }
}

/// Fails each occurrence of these calls in turn, and expects there to be at least one of each.
void inject(VkResult fault, const char* description, const Calls& calls) {
  Calls failed;
  for (int successes = 0; !::testing::Test::HasFailure(); ++successes) {
    Spy spy;
    spy.only_fail = calls;
    spy.fault = fault;
    spy.fail_after = successes;
    expect_survives(spy, description);
    EXPECT_TRUE(none(spy.leaks())) << "after a fault in " << spy.failed_call;
    if (spy.failed_call.empty()) break;
    failed.insert(spy.failed_call);
  }
  failed.insert("vkQueueWaitIdle");  // Only ever follows a failed wait.
  for (const std::string& call : calls) EXPECT_TRUE(failed.contains(call)) << call << " was never called";
}

TEST(Faults, OutOfHostMemory) {
  Calls calls = Spy::fallible_calls();
  if (!test_options().on_validation_error) {
    calls.erase("vkEnumerateInstanceLayerProperties");
    calls.erase("vkCreateDebugUtilsMessengerEXT");
  }
  inject(VK_ERROR_OUT_OF_HOST_MEMORY, "out of host memory", calls);
}

TEST(Faults, OutOfDeviceMemory) {
  inject(VK_ERROR_OUT_OF_DEVICE_MEMORY, "out of device memory",
         {"vkAllocateDescriptorSets", "vkAllocateMemory", "vkBindBufferMemory", "vkCreateBuffer",
          "vkCreateComputePipelines", "vkCreateDescriptorPool"});
}

TEST(Faults, DeviceLost) {
  inject(VK_ERROR_DEVICE_LOST, "device was lost",
         {"vkCreateDevice", "vkGetQueryPoolResults", "vkQueueSubmit", "vkQueueWaitIdle", "vkWaitForFences"});
}

TEST(Faults, CompilerGivesUp) {
  inject(VK_ERROR_UNKNOWN, "VkResult -13", {"vkCreateComputePipelines"});
}

TEST(Faults, NoDriverOrNoDeviceSaysWhatToInstall) {
  for (const auto& [call, fault] :
       {std::pair("vkCreateInstance", VK_ERROR_INCOMPATIBLE_DRIVER),
        std::pair("vkEnumeratePhysicalDevices", VK_ERROR_INITIALIZATION_FAILED)}) {
    Spy spy;
    spy.only_fail = {call};
    spy.fault = fault;
    spy.fail_after = 0;
    EXPECT_TRUE(refused(open_device({}, Spy::get_instance_proc_addr).status(), StatusCode::device_failure,
                        {"no vulkan device", "install", "mesa-vulkan-drivers"}));
    EXPECT_TRUE(none(spy.leaks()));
  }
}

}  // namespace
}  // namespace vknorm::testing
