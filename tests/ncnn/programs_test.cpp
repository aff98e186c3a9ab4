// What a program may do with stock ncnn, it may do with the plugin: its own layers, caches and lifetimes.
#include <cstdlib>
#include <fstream>
#include <thread>

#include <gmock/gmock.h>
#include <pipelinecache.h>

#include "test_net.h"

namespace vknorm::test {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

/// A program's layer, which gives sevens, and must be deleted by its destroyer.
struct Sevens : ncnn::Layer {
  Sevens() { one_blob_only = support_inplace = true; }

  using ncnn::Layer::forward_inplace;
  int forward_inplace(ncnn::Mat& blob, const ncnn::Option& /*opt*/) const override {
    blob.fill(7.0F);
    return 0;
  }
};

class NcnnOwnLayers : public ::testing::Test {
 protected:
  void TearDown() override { EXPECT_EQ(alive_, 0); }

  std::function<void(ncnn::Net&)> registering(const char* type) {
    const auto create = [](void* alive) -> ncnn::Layer* { return ++*static_cast<int*>(alive), new Sevens; };
    const auto destroy = [](ncnn::Layer* layer, void* alive) { --*static_cast<int*>(alive), delete layer; };
    return [=, this](ncnn::Net& net) { net.register_custom_layer(type, create, destroy, &alive_); };
  }

  const Feed feed_ = {"x", {.shape = {4}}, {1, 1, 1, 1}};
  int alive_ = 0;
};

TEST(NcnnTuningFile, ReachesTheModelsLoadedAfterIt) {
  const Model model = {{"RMSNorm n 1 1 x y affine=0"}};
  const Feed feed = {"x", {.shape = {4096}}, noise(4096, 1)};
  const TestNet before(model);
  DeviceProfile profile = before.backend()->profile();
  profile.tuning = *parse_tuning("max_team_threads=64,max_loads=1,looped_quads=0", {});
  const std::string path = ::testing::TempDir() + "ncnn.tuning";
  std::ofstream(path) << tuning_file_text(profile);
  ASSERT_EQ(use_tuning_file(path), 0);
  EXPECT_THAT(log_of([] { EXPECT_EQ(use_tuning_file("absent"), -1); }),
              HasSubstr("absent: it cannot be read"));
  const TestNet tuned(model);
  ASSERT_EQ(use_tuning_file(""), 0);
  EXPECT_EQ(tuned.run({feed}).dispatches, 2U);
  EXPECT_EQ(before.run({feed}).dispatches, 1U);
  EXPECT_EQ(TestNet(model).run({feed}).dispatches, 1U);
}

TEST_F(NcnnOwnLayers, StayInEitherOrder) {
  for (const char* type : {"LayerNorm", "RMSNorm", "GroupNorm", "InstanceNorm", "FWHT"}) {
    for (const auto when : {&NetSetup::before_registering, &NetSetup::after_registering}) {
      NetSetup setup;
      setup.*when = registering(type);
      const std::string log = log_of([&] {
        EXPECT_THAT(TestNet({{std::string(type) + " own 1 1 x y"}}, setup).run({feed_}).blobs[0], Each(7))
            << type;
      });
      EXPECT_THAT(log, Not(HasSubstr("vknorm")));
    }
    const TestNet net({{std::string(type) + " own 1 1 x y"}},
                      {.load = LoadOptions{}, .before_registering = registering(type)});
    EXPECT_THAT(net.run({feed_}).blobs[0], Each(7)) << type;
  }
}

TEST_F(NcnnOwnLayers, LeaveTheOtherTypesToThePlugin) {
  const TestNet net({{"RMSNorm n 1 1 x a affine=0", "ReLU e 1 1 a y"}},
                    {.load = LoadOptions{}, .before_registering = registering("GroupNorm")});
  EXPECT_EQ(net.run({feed_}).code, 0);
  EXPECT_EQ(net.fused_dispatches(), 1);
}

TEST_F(NcnnOwnLayers, DoNotIncludeThoseOfAnEarlierRegisterLayers) {
  const auto without_probe = [](ncnn::Net& net) { register_layers(net, {.probe = false}); };
  TestNet net({{"RMSNorm n 1 1 x a affine=0", "FWHT h 1 1 a y"}}, {.before_registering = without_probe});
  for (const int index : {1, 2}) {
    EXPECT_TRUE(plugin::GpuLayer::from(net.net().layers()[index])->registration().probe);
  }
}

TEST_F(NcnnOwnLayers, ABinaryFileThatMayMeanOneGetsAWarning) {
  const Model model = {{"Custom first 1 1 x a", "Custom second 1 1 a y"}};
  Outcome outcome;
  const auto log_with = [&](const NetSetup& setup) {
    return log_of([&] { outcome = TestNet(model, setup).run({feed_}); });
  };

  EXPECT_THAT(log_with({.binary = true, .after_registering = registering("Own")}),
              HasSubstr("index 0 is FWHT; if the file means the program's own layer, register that before"));
  EXPECT_TRUE(is_near(outcome.blobs[0], feed_.values, 1e-6));
  EXPECT_THAT(log_with({.binary = true, .before_registering = registering("Own")}), Not(HasSubstr("vknorm")));
  EXPECT_THAT(outcome.blobs[0], Each(7));
  EXPECT_THAT(log_with({.binary = true}), Not(HasSubstr("vknorm")));
  EXPECT_THAT(log_of([&] { TestNet({{"FWHT h 1 1 x y"}}, {.after_registering = registering("Own")}); }),
              Not(HasSubstr("vknorm")));
}

class NcnnPrograms : public ::testing::Test {
 protected:
  bool is_right(const TestNet& net) const { return sample_.check(net.run({sample_.feed}), DType::f32); }

  const Sample sample_ = make_sample({.op = Op::layernorm}, {.shape = {12, 5}});
};

/// Absent in release 20260113, whose caches cannot be saved either.
std::optional<size_t> size_of(const auto& cache) {
  if constexpr (requires { cache.size(); }) return cache.size();
  return std::nullopt;
}

TEST_F(NcnnPrograms, FindThePipelinesInTheirOwnCache) {
  const ncnn::VulkanDevice device;
  ncnn::PipelineCache cache(&device);
  if (!size_of(cache)) GTEST_SKIP() << "this ncnn does not count its pipelines";
  NetSetup setup = {.device = &device};
  setup.opt.pipeline_cache = &cache;
  const TestNet first(sample_.model, setup);
  const TestNet second(sample_.model, setup);
  for (const TestNet* net : {&first, &second}) {
    EXPECT_TRUE(sample_.check(net->run_on_device({sample_.feed}), DType::f32));
    EXPECT_EQ(layer_kernels(*net->backend()).size(), 1);
    EXPECT_EQ(size_of(cache), net->backend()->state().spirv.kernels().size());
  }
}

TEST_F(NcnnPrograms, MayClearOrDeleteACacheThatOneNetUsed) {
  const TestNet bystander(sample_.model);
  NetSetup setup;
  for (int round = 0; round < 2; ++round) {
    ncnn::PipelineCache cache(ncnn::get_gpu_device());
    setup.opt.pipeline_cache = &cache;
    const TestNet earlier(sample_.model, setup);
    EXPECT_TRUE(is_right(earlier));
    cache.clear();
    EXPECT_TRUE(is_right(TestNet(sample_.model, setup)));
  }
  EXPECT_TRUE(is_right(TestNet(sample_.model)));  // Net deletes its own.
  EXPECT_TRUE(is_right(bystander));
}

TEST_F(NcnnPrograms, MayDestroyAndCreateALayersPipeline) {
  const Model model = {
      {"LayerNorm n 1 1 x a size=8", "FWHT h 1 1 a b signs=8", "RMSNorm m 1 1 b c size=8", "ReLU e 1 1 c y"},
      noise(32, 2)};
  const Feed feed = {"x", {.shape = {4, 8}}, noise(32, 1)};
  TestNet net(model, {.load = LoadOptions{}});
  const Outcome expected = net.run({feed});
  net.net().opt.pipeline_cache->clear();
  for (ncnn::Layer* layer : net.net().layers()) {
    ASSERT_EQ(layer->destroy_pipeline(net.net().opt), 0);
    ASSERT_EQ(layer->create_pipeline(net.net().opt), 0);
  }
  const Outcome again = net.run({feed});
  EXPECT_TRUE(is_near(again.blobs[0], expected.blobs[0], 0));
  EXPECT_EQ(again.dispatches, 3);
  EXPECT_EQ(net.fused_dispatches(), 2);
}

struct AtDestruction {
  ~AtDestruction() { action(); }
  std::function<void()> action;
};

TEST_F(NcnnPrograms, MayInferInTheDestructorOfAThreadLocal) {
  const TestNet net(sample_.model);
  bool right = false;
  // MinGW frees a thread_local's memory before it calls the destructor, so this one holds nothing.
  static std::function<void()> action;
  action = [&] { right = is_right(net); };
  struct AtThreadExit {
    ~AtThreadExit() { action(); }
  };
  std::thread([&] {
    thread_local const AtThreadExit last;
    EXPECT_TRUE(is_right(net));
  }).join();
  EXPECT_TRUE(right);
}

TEST_F(NcnnPrograms, MayInferInTheDestructorOfAStatic) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [&] {
    const TestNet net(sample_.model);
    if (!is_right(net)) return;
    static const AtDestruction last = {
        [&] { std::_Exit(is_right(net) && is_right(TestNet(sample_.model)) ? 7 : 1); }};
    std::exit(0);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(7), "");
}

struct WatchedAllocator : ncnn::VkBlobAllocator {
  using VkBlobAllocator::fastMalloc;
  using VkBlobAllocator::VkBlobAllocator;

  ncnn::VkBufferMemory* fastMalloc(size_t bytes) override {
    requests.push_back(bytes);
    return VkBlobAllocator::fastMalloc(bytes);
  }

  std::vector<size_t> requests;
};

TEST(NcnnWorkspace, FollowsTheCall) {
  const Operation norm = {.op = Op::groupnorm, .groups = 4};
  WatchedAllocator workspace(ncnn::get_gpu_device());
  NetSetup setup;
  setup.opt.workspace_vkallocator = &workspace;
  const TestNet net(make_sample(norm, {.shape = {8, 1, 1}}).model, setup);
  const auto requests_for = [&](int64_t rows) {
    EXPECT_EQ(net.run({make_sample(norm, {.shape = {8, rows, 256}}).feed}).code, 0);
    return std::exchange(workspace.requests, {});
  };
  const std::vector<size_t> medium = requests_for(250);
  const std::vector<size_t> large = requests_for(750);
  ASSERT_EQ(medium.size(), 1);
  ASSERT_THAT(large, ::testing::ElementsAre(::testing::Gt(medium[0])));
  EXPECT_THAT(requests_for(1), ::testing::IsEmpty());
  EXPECT_EQ(requests_for(250), medium);
  EXPECT_EQ(requests_for(750), large);
}

}  // namespace
}  // namespace vknorm::test
