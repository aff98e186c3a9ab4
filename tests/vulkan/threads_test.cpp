// Layers used from several threads, on two devices at once. The tsan preset runs these too.
#include <gtest/gtest.h>

#include <latch>
#include <thread>

#include "conformance/runner.h"
#include "conformance/table.h"
#include "host.h"
#include "support/assertions.h"
#include "vknorm/host.h"

namespace vknorm::testing {
namespace {

using namespace conformance;

constexpr int kThreads = 6;

/// Calls work(0) to work(kThreads - 1), all released at the same moment.
void in_parallel(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      work(thread);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

/// Each thread has values of its own, so that one that gets another's results notices.
void expect_right(Device& device, const Layer& layer, const Case& c, int thread) {
  Inputs inputs = make_inputs(c);
  std::rotate(inputs.input.begin(), inputs.input.begin() + thread, inputs.input.end());
  const auto output = run(device, layer, c.shape, {inputs.input.begin(), inputs.input.end()});
  ASSERT_TRUE(succeeded(output.status()));
  const Values expected = reference(c.operation, inputs).output;
  EXPECT_TRUE(compare_output(c.operation.op, c.shape, f32, {output->begin(), output->end()}, expected).ok())
      << c.name;
}

class Threads : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const bool subgroups : {true, false}) {
      DeviceOptions options = test_options();
      options.subgroups = subgroups;
      const auto opened = open_device(options);
      ASSERT_TRUE(succeeded(opened.status()));
      devices.push_back(*opened);
    }
  }

  std::vector<std::shared_ptr<Device>> devices;
};

TEST_F(Threads, ShareColdLayersOnTwoDevices) {
  for (const Case& c :
       {layernorm({3, 96}).get(), instancenorm({1, 1, 256, 256}).get(), fwht({2, 64}).get()}) {
    const Result<Layer> layers[] = {ready_layer(devices[0], c, make_inputs(c)),
                                    ready_layer(devices[1], c, make_inputs(c))};
    ASSERT_TRUE(layers[0].ok() && layers[1].ok());
    in_parallel([&](int thread) {
      for (int round = 0; round < 3; ++round)
        expect_right(*devices[thread % 2], *layers[thread % 2], c, thread);
    });
  }
}

TEST_F(Threads, MakeAndDropLayersAndShareOnePipeline) {
  const Case c = rmsnorm({3, 96}).get();
  const size_t before = devices[0]->pipeline_count();
  in_parallel([&](int thread) {
    for (int round = 0; round < 5; ++round) {
      const Result<Layer> layer = ready_layer(devices[0], c, make_inputs(c));
      ASSERT_TRUE(succeeded(layer.status()));
      expect_right(*devices[0], *layer, c, thread);
    }
  });
  EXPECT_EQ(devices[0]->pipeline_count(), before + 1);
}

TEST_F(Threads, CarryOnWhileSubgroupsAreDistrusted) {
  const Case c = rmsnorm({3, 96}).get();
  const Result<Layer> layer = ready_layer(devices[0], c, make_inputs(c));
  ASSERT_TRUE(succeeded(layer.status()));
  in_parallel([&](int thread) {
    for (int round = 0; round < 4; ++round) {
      if (round == 2 && thread < 2) devices[0]->distrust_subgroups("of a test");
      expect_right(*devices[0], *layer, c, thread);
    }
  });
  EXPECT_FALSE(devices[0]->profile().subgroups);
  EXPECT_EQ(devices[0]->profile().subgroup_fault, "of a test");
}

TEST(Opening, FromSeveralThreads) {
  in_parallel([](int /*thread*/) {
    // After the first round, some threads are closing a device while others open one.
    for (int round = 0; round < 5; ++round) EXPECT_TRUE(succeeded(open_device(test_options()).status()));
  });
}

}  // namespace
}  // namespace vknorm::testing
