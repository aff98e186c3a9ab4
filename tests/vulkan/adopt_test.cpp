#include <gtest/gtest.h>

#include <algorithm>
#include <future>

#include "host.h"
#include "spy.h"
#include "support/assertions.h"
#include "vknorm/layers.h"

namespace vknorm::testing {
namespace {

struct HostKind {
  const char* name;
  uint32_t api_version;
};

class Adopted : public ::testing::TestWithParam<HostKind> {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(host.open(GetParam().api_version));
    host.handles.get_instance_proc_addr = Spy::get_instance_proc_addr;
    adopt();
  }

  void adopt(const RecorderOptions& options = {}) {
    const auto adopted = adopt_device(host.handles);
    ASSERT_TRUE(succeeded(adopted.status()));
    device = *adopted;
    recorder = create_recorder(device, options);
    recorder->set_command_buffer(host.commands);
  }

  BufferRange floats(size_t first, size_t count) const {
    return buffer_range(host.buffer, first * sizeof(float), count * sizeof(float));
  }

  Spy spy;
  Host host;
  std::shared_ptr<Device> device;
  std::unique_ptr<HostRecorder> recorder;
};

TEST_P(Adopted, ProfileHasOnlyWhatTheHostEnabled) {
  EXPECT_FALSE(device->profile().storage_16bit);
  EXPECT_FALSE(device->profile().subgroup_size_control);
  if (GetParam().api_version == VK_API_VERSION_1_0) {
    EXPECT_FALSE(device->profile().subgroups);
  }
}

TEST_P(Adopted, NormalizesInTheHostsBufferWithLoadedWeights) {
  LayerNorm layer;
  ASSERT_TRUE(succeeded(layer.load_weights({1, 2, 3, 4}, {10, 20, 30, 40})));
  ASSERT_TRUE(succeeded(layer.create_pipeline(device)));
  for (size_t index = 0; index < 4; ++index) host.floats[index] = index % 2 == 0 ? 0.0F : 2000.0F;

  spy.calls.clear();
  host.begin();
  ASSERT_TRUE(succeeded(layer.forward(*recorder, dense_tensor(DType::f32, {1, 4}, floats(0, 4)),
                                      dense_tensor(DType::f32, {1, 4}, floats(256, 4)))));
  EXPECT_EQ(spy.calls["vkQueueSubmit"] + spy.calls["vkAllocateMemory"], 0);
  host.end();
  host.submit_and_wait();
  const float expected[] = {9, 22, 27, 44};
  for (size_t index = 0; index < 4; ++index) EXPECT_NEAR(host.floats[256 + index], expected[index], 1e-4);
}

TEST_P(Adopted, LeavesTheQueueAloneWhileTheHostHoldsItsMutex) {
  std::mutex queue_mutex;
  host.handles.queue_mutex = &queue_mutex;
  adopt();
  const auto list = device->create_command_list();
  ASSERT_TRUE(succeeded(list.status()));

  std::unique_lock held(queue_mutex);
  std::future<Status> submitted = std::async(std::launch::async, [&] { return (*list)->submit(); });
  EXPECT_EQ(submitted.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
  held.unlock();
  EXPECT_TRUE(succeeded(submitted.get()));
}

// Two unscaled transforms of size 2 double the values, so every call and every submission shows.
TEST_P(Adopted, RunsALongChainAgainAndAfterAReset) {
  constexpr int kCalls = 300;  // More than one descriptor pool holds.
  FWHT doubling({.scale = 1});
  FWHT halving({.scale = 0.5});
  ASSERT_TRUE(succeeded(doubling.create_pipeline(device)));
  ASSERT_TRUE(succeeded(halving.create_pipeline(device)));
  const Tensor pair = dense_tensor(DType::f32, {2}, floats(0, 4));
  host.floats[0] = 3;
  host.floats[1] = 1;

  spy.calls.clear();
  int pools = 0;
  for (int round = 0; round < 2; ++round) {
    pools = spy.calls["vkCreateDescriptorPool"];
    host.begin();
    ASSERT_TRUE(succeeded(recorder->reset()));
    for (int call = 0; call < kCalls; ++call) {
      const Layer& layer = call < 2 || call % 2 == 0 ? doubling : halving;
      ASSERT_TRUE(succeeded(layer.forward(*recorder, pair, pair)));
    }
    host.end();
    host.submit_and_wait();
    host.submit_and_wait();
  }
  EXPECT_EQ(host.floats[0], 48);
  EXPECT_EQ(host.floats[1], 16);
  EXPECT_EQ(spy.calls["vkAllocateDescriptorSets"], 2 * kCalls);
  EXPECT_EQ(spy.calls["vkCreateDescriptorPool"], pools) << "the second round reuses the pools";
}

TEST_P(Adopted, FinalBarrierIsOptional) {
  for (const bool final_barrier : {true, false}) {
    adopt({.final_barrier = final_barrier});
    FWHT layer({.scale = 1});
    ASSERT_TRUE(succeeded(layer.create_pipeline(device)));
    constexpr int64_t kSize = Host::kFloats / 2;  // Too long for one pass.
    const Tensor row = dense_tensor(DType::f32, {kSize}, floats(0, kSize));
    std::fill(host.floats.begin(), host.floats.end(), 0.0F);
    host.floats[0] = 1;

    spy.calls.clear();
    host.begin();
    ASSERT_TRUE(
        succeeded(layer.forward(*recorder, {.input = row, .output = row, .scratch = floats(kSize, kSize)})));
    host.end();
    host.submit_and_wait();
    EXPECT_GT(spy.calls["vkCmdDispatch"], 1);
    EXPECT_EQ(spy.calls["vkCmdPipelineBarrier"], spy.calls["vkCmdDispatch"] - (final_barrier ? 0 : 1));
    EXPECT_EQ(std::count(host.floats.begin(), host.floats.begin() + kSize, 1.0F), kSize);
  }
}

TEST_P(Adopted, NamesWhatTheHostLeftOut) {
  host.handles.queue = VK_NULL_HANDLE;
  adopt();
  RMSNorm loaded;
  ASSERT_TRUE(succeeded(loaded.load_weights({1, 2})));
  EXPECT_TRUE(refused(loaded.create_pipeline(device), StatusCode::invalid_input, {"queue"}));

  RMSNorm plain;
  ASSERT_TRUE(succeeded(plain.create_pipeline(device)));
  const Tensor row = dense_tensor(DType::f32, {4}, floats(0, 4));
  EXPECT_TRUE(refused(plain.forward(*create_recorder(device), row, row), StatusCode::invalid_input,
                      {"set_command_buffer"}));
  EXPECT_TRUE(refused(adopt_device({}).status(), StatusCode::invalid_input, {"instance"}));
}

TEST_P(Adopted, SubgroupsNeedAProbeOrTheHostsWord) {
  const bool offered = device->profile().subgroups;
  EXPECT_EQ(spy.calls["vkCmdDispatch"], offered ? 1 : 0);
  host.handles.queue = VK_NULL_HANDLE;
  adopt();
  EXPECT_FALSE(device->profile().subgroups);
  EXPECT_EQ(device->profile().subgroup_fault.find("no queue") != std::string::npos, offered);
  host.handles.probe = false;
  adopt();
  EXPECT_EQ(device->profile().subgroups, offered);
  EXPECT_EQ(device->pipeline_count(), 0U);
}

TEST_P(Adopted, LeavesTheHostsHandlesAlive) {
  recorder.reset();
  device.reset();
  EXPECT_EQ(spy.calls["vkDestroyDevice"] + spy.calls["vkDestroyInstance"], 0);
}

INSTANTIATE_TEST_SUITE_P(Hosts, Adopted,
                         ::testing::Values(HostKind{"Vulkan10", VK_API_VERSION_1_0},
                                           HostKind{"Vulkan11", VK_API_VERSION_1_1}),
                         [](const auto& kind) { return kind.param.name; });

}  // namespace
}  // namespace vknorm::testing
