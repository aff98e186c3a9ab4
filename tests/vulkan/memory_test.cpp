#include <gtest/gtest.h>

#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "host.h"
#include "spy.h"
#include "support/assertions.h"
#include "vknorm/layers.h"

namespace vknorm::testing {
namespace {

/// The driver's included. 0 where that cannot be known, as under a sanitizer.
size_t heap_bytes_in_use() {
#ifdef __GLIBC__
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
#else
  return 0;
#endif
}

// A software driver would take minutes to run them all, so only the first and last lists are submitted.
TEST(Memory, StaysFlatOverAMillionForwards) {
  constexpr int kLists = 1000;
  constexpr int kForwardsEach = 1000;
  Spy spy;
  DeviceOptions options = test_options();
  options.on_validation_error = nullptr;  // The layer keeps records of its own.
  const auto device = open_device(options, Spy::get_instance_proc_addr);
  ASSERT_TRUE(succeeded(device.status()));
  if (heap_bytes_in_use() == 0) GTEST_SKIP() << "The heap cannot be measured here";

  RMSNorm layer;
  ASSERT_TRUE(succeeded(layer.load_weights({1, 1, 1, 1})));
  ASSERT_TRUE(succeeded(layer.create_pipeline(*device)));
  std::vector<float> values(4 * 100, 1000);
  const auto buffer = (*device)->create_buffer(values.size() * sizeof(float));
  const auto commands = (*device)->create_command_list();
  ASSERT_TRUE(buffer.ok() && commands.ok());
  ASSERT_TRUE(succeeded((*buffer)->write(values.data(), values.size() * sizeof(float))));

  const auto objects_made = [&] {
    return spy.calls["vkAllocateMemory"] + spy.calls["vkCreateDescriptorPool"] +
           spy.calls["vkCreateComputePipelines"] + spy.calls["vkAllocateCommandBuffers"];
  };
  size_t warm_heap = 0;
  int warm_objects = 0;
  spy.calls.clear();
  for (int list = 0; list < kLists; ++list) {
    for (int call = 0; call < kForwardsEach; ++call) {
      const Tensor rows = dense_tensor(DType::f32, {1 + call % 100, 4}, (*buffer)->range());
      ASSERT_TRUE(succeeded(layer.forward(**commands, rows, rows)));
    }
    if (list == 0 || list == kLists - 1) {
      ASSERT_TRUE(succeeded((*commands)->submit()));
    }
    ASSERT_TRUE(succeeded((*commands)->reset()));
    if (list > 0) continue;
    warm_heap = heap_bytes_in_use();
    warm_objects = objects_made();
  }
  EXPECT_EQ(spy.calls["vkCmdDispatch"], kLists * kForwardsEach);
  EXPECT_EQ(objects_made(), warm_objects);
  EXPECT_LT(heap_bytes_in_use(), warm_heap + kLists * kForwardsEach) << "a byte a call is a leak";
  ASSERT_TRUE(succeeded((*buffer)->read(values.data(), values.size() * sizeof(float))));
  EXPECT_NEAR(values.back(), 1, 1e-4);
}

}  // namespace
}  // namespace vknorm::testing
