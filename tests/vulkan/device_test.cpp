#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "host.h"
#include "spy.h"
#include "support/assertions.h"
#include "vknorm/host.h"

namespace vknorm::testing {
namespace {

void expect_transforms(const std::shared_ptr<Device>& device) {
  constexpr int64_t kSize = 4;
  FWHT layer({.scale = 1});
  ASSERT_TRUE(succeeded(layer.create_pipeline(device)));
  std::vector<float> impulse(kSize);
  impulse[0] = 3;
  const auto result = run(*device, layer, {kSize}, impulse);
  ASSERT_TRUE(succeeded(result.status()));
  EXPECT_EQ(*result, std::vector<float>(kSize, 3));
}

class OwnDevice : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto opened = open_device(test_options());
    ASSERT_TRUE(succeeded(opened.status()));
    device = *opened;
  }

  std::shared_ptr<Device> device;
};

TEST_F(OwnDevice, TransfersMoreThanTheStagingBufferAtAnOffset) {
  std::vector<uint32_t> sent((40 << 20) / sizeof(uint32_t) + 1);
  std::iota(sent.begin(), sent.end(), 0);
  const size_t bytes = sent.size() * sizeof(uint32_t);
  const auto buffer = device->create_buffer(bytes + 3);
  ASSERT_TRUE(succeeded(buffer.status()));
  EXPECT_EQ((*buffer)->range().size, (40U << 20) + 16);
  std::vector<uint32_t> received(sent.size());
  ASSERT_TRUE(succeeded((*buffer)->write(sent.data(), bytes, 3)));
  ASSERT_TRUE(succeeded((*buffer)->read(received.data(), bytes, 3)));
  EXPECT_TRUE(received == sent);
}

TEST_F(OwnDevice, RefusesImpossibleSizes) {
  EXPECT_TRUE(refused(device->create_buffer(UINT64_MAX).status(), StatusCode::unsupported, {"larger"}));
  const auto buffer = device->create_buffer(0);
  ASSERT_TRUE(succeeded(buffer.status()));
  char bytes[17] = {};
  EXPECT_TRUE(succeeded((*buffer)->write(bytes, 16)));
  EXPECT_TRUE(refused((*buffer)->write(bytes, 17), StatusCode::invalid_input, {"17"}));
  EXPECT_TRUE(refused((*buffer)->read(bytes, 2, UINT64_MAX), StatusCode::invalid_input, {"offset"}));

  RMSNorm layer;
  ASSERT_TRUE(succeeded(layer.create_pipeline(device)));
  EXPECT_TRUE(refused(run(*device, layer, {2, 4}, {1, 2}).status(), StatusCode::invalid_input, {"2x4"}));
}

TEST_F(OwnDevice, CommandListResubmitsTimesAndResets) {
  FWHT layer({.scale = 1});
  ASSERT_TRUE(succeeded(layer.create_pipeline(device)));
  const auto buffer = device->create_buffer(8);
  const auto created = device->create_command_list();
  ASSERT_TRUE(buffer.ok() && created.ok());
  device.reset();  // What it made keeps it alive.
  CommandList& list = **created;
  float values[] = {3, 1};
  ASSERT_TRUE(succeeded((*buffer)->write(values, sizeof(values))));
  const Tensor pair = dense_tensor(DType::f32, {2}, (*buffer)->range());

  ASSERT_TRUE(succeeded(layer.forward(list, pair, pair)));
  EXPECT_TRUE(refused(list.elapsed_microseconds().status(), StatusCode::invalid_input, {"submitted"}));
  ASSERT_TRUE(succeeded(list.submit()));
  ASSERT_TRUE(succeeded(list.submit()));
  const auto time = list.elapsed_microseconds();
  ASSERT_TRUE(succeeded(time.status()));
  EXPECT_GT(*time, 0);
  EXPECT_TRUE(refused(layer.forward(list, pair, pair), StatusCode::invalid_input, {"reset"}));
  ASSERT_TRUE(succeeded(list.reset()));
  ASSERT_TRUE(succeeded(list.submit()));
  ASSERT_TRUE(succeeded((*buffer)->read(values, sizeof(values))));
  EXPECT_EQ(values[0], 6);
  EXPECT_EQ(values[1], 2);
}

TEST_F(OwnDevice, ProfileMayBeNarrowedButNotWidened) {
  const size_t pipelines = device->pipeline_count();
  const auto minimal = device->with_profile({});
  ASSERT_TRUE(succeeded(minimal.status()));
  expect_transforms(*minimal);
  EXPECT_GT(device->pipeline_count(), pipelines) << "profiles share their pipelines";
  EXPECT_TRUE(succeeded((*minimal)->with_profile(device->profile()).status()));

  const std::pair<const char*, std::function<void(DeviceProfile&)>> widenings[] = {
      {"max_invocations", [](DeviceProfile& profile) { ++profile.max_invocations; }},
      {"max_shared_bytes", [](DeviceProfile& profile) { ++profile.max_shared_bytes; }},
      {"max_grid", [](DeviceProfile& profile) { ++profile.max_grid[2]; }},
      {"max_binding_bytes", [](DeviceProfile& profile) { ++profile.max_binding_bytes; }},
      {"binding_alignment", [](DeviceProfile& profile) { profile.binding_alignment /= 2; }},
      {"subgroup", [](DeviceProfile& profile) { profile.subgroups = true, profile.subgroup_size = 256; }},
  };
  for (const auto& [field, widen] : widenings) {
    DeviceProfile profile = device->profile();
    widen(profile);
    EXPECT_TRUE(refused(device->with_profile(profile).status(), StatusCode::unsupported, {field}));
  }
}

TEST(Opening, WeightsOfManyLayersShareAllocations) {
  Spy spy;
  const auto device = open_device(test_options(), Spy::get_instance_proc_addr);
  ASSERT_TRUE(succeeded(device.status()));
  spy.calls.clear();
  std::vector<RMSNorm> layers(400);
  for (size_t index = 0; index < layers.size(); ++index) {
    const size_t width = index == 200 ? 300000 : 770;  // One is larger than a shared block.
    ASSERT_TRUE(succeeded(layers[index].load_weights(std::vector<float>(width, static_cast<float>(index)))));
    ASSERT_TRUE(succeeded(layers[index].create_pipeline(*device)));
  }
  EXPECT_LE(spy.calls["vkAllocateMemory"], 5);
  for (const size_t index : {1, 199, 201, 314, 315, 316, 317, 399}) {
    const auto result = run(**device, layers[index], {770}, std::vector<float>(770, 1000));
    ASSERT_TRUE(succeeded(result.status()));
    const auto [least, most] = std::minmax_element(result->begin(), result->end());
    EXPECT_NEAR(*least, static_cast<double>(index), 1e-2);
    EXPECT_NEAR(*most, static_cast<double>(index), 1e-2);
  }
}

TEST(Opening, WeightsLoadedAfterCreatePipelineAreUsed) {
  const auto device = open_device(test_options());
  ASSERT_TRUE(succeeded(device.status()));
  RMSNorm layer({{.eps = 0}});
  ASSERT_TRUE(succeeded(layer.create_pipeline(*device)));
  for (const std::vector<float>& weight : {std::vector<float>{2, 3}, {4, 5}, {}}) {
    ASSERT_TRUE(succeeded(layer.load_weights(weight)));
    const auto result = run(**device, layer, {2}, {1, 1});
    ASSERT_TRUE(succeeded(result.status()));
    for (size_t index = 0; index < 2; ++index)
      EXPECT_NEAR((*result)[index], weight.empty() ? 1 : weight[index], 1e-5);
  }
}

TEST(Opening, WorksWithAVulkan10Loader) {
  Spy spy;
  spy.hidden = {"vkEnumerateInstanceVersion", "vkGetPhysicalDeviceProperties2",
                "vkGetPhysicalDeviceFeatures2"};
  const auto device = open_device(test_options(), Spy::get_instance_proc_addr);
  ASSERT_TRUE(succeeded(device.status()));
  EXPECT_FALSE((*device)->profile().subgroups);
  expect_transforms(*device);
}

TEST(Opening, PrefersAGpuAndChecksTheIndex) {
  EXPECT_EQ(best_device({{.kind = DeviceKind::software},
                         {.kind = DeviceKind::integrated_gpu},
                         {.kind = DeviceKind::discrete_gpu},
                         {.kind = DeviceKind::discrete_gpu}}),
            2U);
  const auto devices = list_devices();
  ASSERT_TRUE(succeeded(devices.status()));
  for (const int index : {-1, static_cast<int>(devices->size())}) {
    EXPECT_TRUE(refused(open_device({.index = index}).status(), StatusCode::invalid_input, {"no device"}));
  }
}

}  // namespace
}  // namespace vknorm::testing
