// Whatever blob ncnn hands a layer, under whatever options.
#include <thread>

#include <gmock/gmock.h>

#include "test_net.h"

namespace vknorm::test {
namespace {

constexpr Operation kLayerNorm = {.op = Op::layernorm};
constexpr Operation kRmsNorm = {.op = Op::rmsnorm};
constexpr Operation kGroupNorm = {.op = Op::groupnorm, .groups = 4};  // 12 channels: groups split the packs.
constexpr Operation kInstanceNorm = {.op = Op::instancenorm};
constexpr Operation kFwht = {.op = Op::fwht};

class EveryLayer : public ::testing::TestWithParam<Operation> {
 protected:
  /// A shape of `dims` axes that can be packed. For the norms, its channels are padded.
  static Dims shape(int dims) {
    const int64_t w = GetParam().op == Op::fwht ? 2 : 5;
    if (dims == 1) return {GetParam().op == Op::fwht ? 16 : 12};
    if (dims == 2) return {12, w};
    return dims == 3 ? Dims{12, 3, w} : Dims{12, 3, 1, w};
  }
};

INSTANTIATE_TEST_SUITE_P(Ncnn, EveryLayer,
                         ::testing::Values(kLayerNorm, kRmsNorm, kGroupNorm, kInstanceNorm, kFwht),
                         [](const auto& test) { return to_string(test.param.op); });

TEST_P(EveryLayer, TakesOneToFourDimsInEitherPacking) {
  for (int dims = 1; dims <= 4; ++dims) {
    for (const int pack : {1, 4}) {
      const Sample sample = make_sample(GetParam(), {.shape = shape(dims), .pack = pack});
      const Outcome outcome = TestNet(sample.model).run_on_device({sample.feed});
      EXPECT_TRUE(sample.check(outcome, DType::f32)) << "pack " << pack;
      EXPECT_EQ(outcome.dispatches, 1);
    }
  }
}

TEST_P(EveryLayer, TakesAWholeBatchInOneDispatch) {
  if (!kHasBatches) GTEST_SKIP() << "this ncnn has no batches";
  for (const int dims : {1, 2, 4}) {
    const Sample sample =
        make_sample(GetParam(), {.shape = shape(dims), .pack = dims == 2 ? 1 : 4, .batch = 3});
    const Outcome outcome = TestNet(sample.model).run_on_device({sample.feed});
    EXPECT_TRUE(sample.check(outcome, DType::f32));
    EXPECT_EQ(outcome.dispatches, 1);
  }
}

// ncnn may give it memory that an earlier dispatch still reads.
TEST_P(EveryLayer, WaitsForEarlierDispatchesBeforeItWritesANewBlob) {
  TestNet net(make_sample(GetParam(), {.shape = shape(1)}).model);
  const ncnn::VulkanDevice* device = net.net().vulkan_device();
  ncnn::VkBlobAllocator memory(device);
  ncnn::Option opt = net.net().opt;
  opt.blob_vkallocator = opt.workspace_vkallocator = &memory;
  opt.lightmode = false;
  const ncnn::VkMat input(static_cast<int>(shape(1)[0]), sizeof(float), &memory);
  input.data->stage_flags = VK_PIPELINE_STAGE_TRANSFER_BIT;

  static VkPipelineStageFlags awaited;
  awaited = 0;
  const auto real = std::exchange(ncnn::vkCmdPipelineBarrier, [](VkCommandBuffer, VkPipelineStageFlags from,
                                                                 auto...) { awaited |= from; });
  ncnn::VkMat output;
  ncnn::VkCompute cmd(device);
  EXPECT_EQ(net.net().layers().back()->forward(input, output, cmd, opt), 0);
  EXPECT_EQ(cmd.submit_and_wait(), 0);
  ncnn::vkCmdPipelineBarrier = real;
  EXPECT_NE(awaited & VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0U);
}

TEST_P(EveryLayer, RunsOnTheCpu) {
  for (int dims = 1; dims <= 4; ++dims) {
    for (const bool light : {true, false}) {
      const Sample sample = make_sample(GetParam(), {.shape = shape(dims), .batch = kHasBatches ? dims : 1});
      NetSetup setup = {.opt = cpu_options()};
      setup.opt.lightmode = light;
      const TestNet net(sample.model, setup);
      EXPECT_TRUE(sample.check(net.run({sample.feed}), DType::f32));
      EXPECT_EQ(net.backend(), nullptr);
    }
  }
}

TEST_P(EveryLayer, RunsOnTheCpuWhenItsMaskSaysSo) {
  const Sample sample = make_sample(GetParam(), {.shape = shape(3)}, "feature_mask=16");
  NetSetup setup = {.opt = cpu_options()};
  setup.opt.use_vulkan_compute = true;
  const TestNet net(sample.model, setup);
  EXPECT_TRUE(sample.check(net.run({sample.feed}), DType::f32));
  EXPECT_EQ(net.backend(), nullptr);
}

TEST_P(EveryLayer, RunsOnTheCpuWhenVulkanIsTurnedOffAfterLoading) {
  const Sample sample = make_sample(GetParam(), {.shape = shape(3), .batch = kHasBatches ? 2 : 1});
  TestNet net(sample.model);
  net.net().opt.use_vulkan_compute = false;
  const Outcome outcome = net.run({sample.feed});
  EXPECT_TRUE(sample.check(outcome, DType::f32));
  EXPECT_EQ(outcome.dispatches, 0);
}

// Rows of odd length share 32-bit words when they are not packed.
TEST(NcnnOptions, EveryCombinationOfFp16AndBf16) {
  for (unsigned flags = 0; flags < 32; ++flags) {
    NetSetup setup;
    setup.opt.use_fp16_packed = (flags & 1U) != 0;
    setup.opt.use_fp16_storage = (flags & 2U) != 0;
    setup.opt.use_fp16_arithmetic = (flags & 4U) != 0;
    setup.opt.use_bf16_packed = (flags & 8U) != 0;
    setup.opt.use_bf16_storage = (flags & 16U) != 0;
    for (const Dims& shape : {Dims{3, 7}, Dims{4, 7}}) {
      const Sample sample = make_sample(kLayerNorm, {.shape = shape});
      TestNet net(sample.model, setup);
      const ncnn::Option& opt = net.net().opt;  // Less what the device lacks.
      DType type = opt.use_fp16_packed || opt.use_fp16_storage ? DType::f16 : DType::f32;
      if (opt.use_bf16_packed || opt.use_bf16_storage) type = DType::bf16;
      const Outcome outcome = net.run({sample.feed});
      EXPECT_TRUE(sample.check(outcome, type)) << "flags " << flags;
      EXPECT_EQ(outcome.dispatches, 1);
    }
  }
}

TEST(NcnnOptions, AMaskedLayerReadsTheTypeThatTheNetStores) {
  for (const DType type : {DType::f16, DType::bf16}) {
    for (const char* mask :
         {"feature_mask=1", "feature_mask=2", "feature_mask=4", "feature_mask=7", "feature_mask=128"}) {
      const Sample sample = make_sample(kLayerNorm, {.shape = {4, 7}}, mask);
      NetSetup setup = {.opt = gpu_options(type)};
      setup.opt.use_fp16_packed = true;  // As by default; bf16 takes precedence.
      const Outcome outcome = TestNet(sample.model, setup).run({sample.feed});
      EXPECT_TRUE(sample.check(outcome, type)) << to_string(type);
      EXPECT_EQ(outcome.dispatches, 1);
    }
  }
}

TEST(NcnnOptions, CpuNormsGiveTheStockBitsWhenPackedAndInBf16) {
  for (const Operation& operation : {kLayerNorm, kRmsNorm, kGroupNorm, kInstanceNorm}) {
    for (const Dims& shape : {Dims{16}, Dims{16, 7}, Dims{16, 3, 7}}) {
      for (const bool bf16 : {false, true}) {
        const Sample sample = make_sample(operation, {.shape = shape});
        NetSetup setup = {.opt = cpu_options()};
        setup.opt.use_packing_layout = true;
        setup.opt.use_bf16_storage = bf16;
        TestNet ours(sample.model, setup);
        setup.plugin = false;
        TestNet stock(sample.model, setup);
        EXPECT_TRUE(is_near(ours.run({sample.feed}).blobs[0], stock.run({sample.feed}).blobs[0], 0))
            << sample.model.layers[0];
        EXPECT_EQ(ours.net().layers()[1]->support_packing, stock.net().layers()[1]->support_packing);
      }
    }
  }
}

TEST(NcnnOptions, GroupsOfWholePacksArriveUnpackedOnceVulkanIsTurnedOff) {
  const Sample sample = make_sample({.op = Op::groupnorm, .groups = 2}, {.shape = {32, 3, 5}});
  TestNet net(sample.model);
  net.net().opt.use_vulkan_compute = false;
  EXPECT_TRUE(sample.check(net.run({sample.feed}), DType::f32));
}

TEST(NcnnOptions, APackedMatrixIsOneChannelToInstanceNormOnTheCpu) {
  const Sample sample = make_sample(kInstanceNorm, {.shape = {16, 7}});
  TestNet net(sample.model, {.opt = cpu_options()});
  net.net().opt.use_packing_layout = true;
  net.net().layers()[1]->support_packing = true;  // As on Arm.
  EXPECT_TRUE(sample.check(net.run({sample.feed}), DType::f32));
}

TEST(NcnnLightMode, WorksInPlaceOnlyThere) {
  const Sample sample = make_sample(kLayerNorm, {.shape = {12, 5}, .pack = 4});
  for (const bool light : {true, false}) {
    NetSetup setup;
    setup.opt.lightmode = light;
    const Outcome outcome = TestNet(sample.model, setup).run_on_device({sample.feed});
    EXPECT_TRUE(sample.check(outcome, DType::f32));
    EXPECT_EQ(outcome.reused_first_input, light);
  }
}

TEST(NcnnLightMode, LeavesASharedInputAsItWas) {
  Sample sample = make_sample(kLayerNorm, {.shape = {12, 5}, .pack = 4});
  sample.model.layers = {"Split split 1 2 x a b", layer_line(kLayerNorm, 5, true, "a")};
  const Outcome outcome = TestNet(sample.model).run_on_device({sample.feed}, {"y", "b"});
  EXPECT_TRUE(sample.check(outcome, DType::f32));
  EXPECT_EQ(outcome.blobs[1], sample.feed.values);
}

TEST(NcnnAxes, AffineSizeChoosesThem) {
  for (const Dims& shape : {Dims{4, 3, 5}, Dims{4, 2, 3, 5}}) {
    for (int axis = -1; axis > -shape.rank(); --axis) {
      const Sample sample = make_sample({.op = Op::layernorm, .axis = axis}, {.shape = shape});
      for (const ncnn::Option& opt : {gpu_options(), cpu_options()}) {
        EXPECT_TRUE(sample.check(TestNet(sample.model, {.opt = opt}).run({sample.feed}), DType::f32));
      }
    }
  }
}

// The defaults are also where ncnn's GPU layers part from its CPU layers, by doing nothing.
TEST(NcnnAxes, DefaultParametersAreThoseOfTheCpu) {
  for (const char* line : {"LayerNorm n 1 1 x y affine=0", "RMSNorm n 1 1 x y affine=0",
                           "InstanceNorm n 1 1 x y affine=0", "GroupNorm n 1 1 x y channels=4 affine=0"}) {
    const Feed feed = {"x", {.shape = {4, 6, 5}}, noise(120, 1)};
    const Outcome ours = TestNet({{line}}).run({feed});
    const Outcome cpu = TestNet({{line}}, {.opt = cpu_options(), .plugin = false}).run({feed});
    EXPECT_TRUE(is_near(ours.blobs[0], cpu.blobs[0], 1e-5)) << line;
    EXPECT_EQ(ours.dispatches, 1);
  }
}

TEST(NcnnShapes, AHintCompilesThePipelineAtLoad) {
  for (const auto& [shape, hint] :
       {std::pair{Dims{12, 5}, "2,5,12,1"}, {Dims{12, 3, 5}, "3,5,3,12"}, {Dims{7, 3, 5}, "3,5,3,7"}}) {
    for (const DType type : {DType::f32, DType::f16}) {
      const Sample sample = make_sample(kLayerNorm, {.shape = shape});
      const NetSetup setup = {.opt = gpu_options(type)};
      EXPECT_THAT(layer_kernels(*TestNet(sample.model, setup).backend()), ::testing::IsEmpty());

      const std::string input = std::string("Input x 0 1 x hints=") + hint;
      const TestNet net({{input, sample.model.layers[0]}, sample.model.weights}, setup);
      EXPECT_EQ(layer_kernels(*net.backend()).size(), 1);
      EXPECT_TRUE(sample.check(net.run({sample.feed}), type));
      EXPECT_EQ(layer_kernels(*net.backend()).size(), 1) << hint;
    }
  }
}

TEST(NcnnShapes, MayChangeBetweenCallsAndDifferFromTheHint) {
  const Model model = make_sample(kLayerNorm, {.shape = {5}}).model;
  const TestNet net({{"Input x 0 1 x hints=2,9,12,1", model.layers[0]}, model.weights});
  for (const Dims& shape : {Dims{12, 5}, Dims{5}, Dims{3, 5}, Dims{12, 3, 5}, Dims{12, 5}}) {
    const Sample sample = make_sample(kLayerNorm, {.shape = shape});
    EXPECT_TRUE(sample.check(net.run({sample.feed}), DType::f32));
  }
}

TEST(NcnnShapes, ManyLayersNetsAndLengthsShareAHandfulOfPipelines) {
  Model model;
  for (int layer = 0; layer < 64; ++layer) {
    const std::string bottom = layer == 0 ? "x" : std::to_string(layer);
    model.layers.push_back(
        layer_line(kLayerNorm, 64, false, bottom, layer == 63 ? "y" : std::to_string(layer + 1)));
  }
  const TestNet first(model);
  const TestNet second(model);
  EXPECT_EQ(&first.backend()->state(), &second.backend()->state());
  for (int64_t rows = 1; rows <= 100; rows += 3) {
    EXPECT_EQ(first.run({{"x", {.shape = {rows, 64}}, noise(rows * 64, 1)}}).dispatches, 64);
  }
  EXPECT_LE(layer_kernels(*first.backend()).size(), 5);
}

TEST(NcnnShapes, ABlobLargerThanOneBindingIsSplit) {
  const Sample sample = make_sample(kLayerNorm, {.shape = {200, 256}, .pack = 4});
  const NetSetup setup = {.narrowing = conformance::Narrowing{.max_binding_bytes = 65536}};
  const Outcome outcome = TestNet(sample.model, setup).run_on_device({sample.feed});
  EXPECT_TRUE(sample.check(outcome, DType::f32));
  EXPECT_GE(outcome.dispatches, 4);
}

TEST(NcnnShapes, LargeGroupsTakeAsMuchScratchAsEachCallNeeds) {
  const TestNet net(make_sample(kGroupNorm, {.shape = {8, 1, 1}}).model);
  for (const int64_t rows : {250, 1, 750, 250}) {
    const Sample sample = make_sample(kGroupNorm, {.shape = {8, rows, 256}});
    const Outcome outcome = net.run({sample.feed});
    EXPECT_TRUE(sample.check(outcome, DType::f32));
    EXPECT_EQ(TestNet::last_strategy() == "norm/whole", rows == 1);
  }
}

TEST(NcnnThreads, ExtractorsRunAtOnce) {
  const TestNet net(make_sample(kLayerNorm, {.shape = {5}}).model);
  constexpr int kThreads = 4;
  constexpr int kRuns = 12;
  const uint64_t at_load = net.backend()->dispatch_count();
  std::vector<std::thread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&net, thread] {
      for (int run = 1; run <= kRuns; ++run) {
        const Sample sample = make_sample(kLayerNorm, {.shape = {thread + run, 5}});
        EXPECT_TRUE(sample.check(net.run({sample.feed}), DType::f32));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(net.backend()->dispatch_count() - at_load, kThreads * kRuns);
}

TEST(NcnnDevices, ANetsOwnDeviceMayComeAndGo) {
  const Sample sample = make_sample(kLayerNorm, {.shape = {12, 5}});
  for (int round = 0; round < 2; ++round) {
    const ncnn::VulkanDevice device;
    const TestNet net(sample.model, {.device = &device});
    const Outcome outcome = net.run({sample.feed});
    EXPECT_TRUE(sample.check(outcome, DType::f32));
    EXPECT_EQ(outcome.dispatches, 1);
    EXPECT_NE(&net.backend()->state(), &TestNet(sample.model).backend()->state());
  }
}

// Stock ncnn gives zeros or NaNs here.
TEST(NcnnAccuracy, Fp16BlobsFarFromZero) {
  for (const Operation& operation : {kLayerNorm, kRmsNorm, kGroupNorm, kInstanceNorm}) {
    Sample sample = make_sample(operation, {.shape = {12, 3, 64}});
    for (double& value : sample.inputs.input) value = 300 + std::round(value * 4) / 4;
    sample.feed.values = sample.inputs.input;
    const TestNet net(sample.model, {.opt = gpu_options(DType::f16)});
    EXPECT_TRUE(sample.check(net.run({sample.feed}), DType::f16));
  }
}

TEST(NcnnFwht, EveryParameterOnBothProcessors) {
  for (const ncnn::Option& opt : {cpu_options(), gpu_options()}) {
    for (const int order : {1, 12, 20, 28, 40}) {
      const Operation operation = {
          .op = Op::fwht, .scale = 0.5F, .order = order, .block = int64_t{4} * order, .inverse = order > 20};
      const Sample sample = make_sample(operation, {.shape = {3, int64_t{8} * order}});
      EXPECT_TRUE(sample.check(TestNet(sample.model, {.opt = opt}).run({sample.feed}), DType::f32));
    }
  }
}

TEST(NcnnFwht, AScaleMayBeWrittenAsAnInteger) {
  const Feed feed = {"x", {.shape = {8}}, {1, 2, 3, 4, 5, 6, 7, 8}};
  for (const ncnn::Option& opt : {cpu_options(), gpu_options()}) {
    EXPECT_THAT(TestNet({{"FWHT h 1 1 x y scale=1"}}, {.opt = opt}).run({feed}).blobs[0],
                ::testing::ElementsAre(36, -4, -8, 0, -16, 0, 0, 0));
  }
}

}  // namespace
}  // namespace vknorm::test
