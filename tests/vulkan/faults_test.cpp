#include <gtest/gtest.h>

#include "host.h"
#include "spy.h"
#include "support/assertions.h"
#include "vknorm/host.h"

namespace vknorm::testing {
namespace {

Status normalize(const std::shared_ptr<Device>& device) {
  RMSNorm layer;
  if (Status status = layer.load_weights({1, 2}); !status.ok()) return status;
  if (Status status = layer.create_pipeline(device); !status.ok()) return status;
  const auto result = run(*device, layer, {2}, {1000, -1000});
  if (result.ok()) {
    EXPECT_NEAR((*result)[1], -2, 1e-5);
  }
  return result.status();
}

// The validation layer reports any object that is left when its device is destroyed.
TEST(Faults, EachFailedCallIsNamedLeaksNothingAndIsSurvived) {
  std::set<std::string> failed;
  for (int successes = 0;; ++successes) {
    Spy spy;
    spy.fail_after = successes;
    {
      const auto device = open_device(test_options(), Spy::get_instance_proc_addr);
      const Status status = device.ok() ? normalize(*device) : device.status();
      if (spy.failed_call.empty()) {
        EXPECT_TRUE(succeeded(status));
        break;
      }
      EXPECT_TRUE(
          refused(status, StatusCode::device_failure, {spy.failed_call.c_str(), "out of host memory"}));
      if (device.ok()) {
        EXPECT_TRUE(succeeded(normalize(*device))) << "after " << spy.failed_call;
      }
    }
    for (const std::string object : {"Instance", "Device"}) {
      const int created = spy.calls["vkCreate" + object] - (spy.failed_call == "vkCreate" + object ? 1 : 0);
      EXPECT_EQ(spy.calls["vkDestroy" + object], created) << "after " << spy.failed_call;
    }
    failed.insert(spy.failed_call);
  }
  for (const char* call : {"vkCreateInstance", "vkCreateComputePipelines", "vkGetQueryPoolResults"}) {
    EXPECT_TRUE(failed.contains(call)) << call;
  }
}

}  // namespace
}  // namespace vknorm::testing
