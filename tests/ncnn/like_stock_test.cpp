// What published apps do with a net, and the values that stock ncnn gives them, in its default options.
#include <cmath>
#include <thread>

#include <gmock/gmock.h>

#include "base/errors.h"
#include "script.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;

const Values kX = {1, 2, 3, 4};
const Values kNormalized = {-1.341, -0.447, 0.447, 1.341};
const Model kNormAndRelu = model_of_script("n = LayerNorm x size=4 affine=0; out = ReLU n");

/// A residual block. The sum s is read through its copies, s_0 and s_1.
const Model kGatedBlock =
    model_of_script("s = add x r; side = neg s; u = Swish c; n = LayerNorm s size=4 affine=0; out = mul n u");

NetSetup by_default() {
  NetSetup setup = {.opt = gpu_options(DType::f16), .load = LoadOptions{.probe = false}};
  setup.opt.use_fp16_arithmetic = true;
  return setup;
}

ncnn::Mat mat_of(const Values& values, int batch = 1) {
  const std::vector<float> floats(values.begin(), values.end());
  return blobs::make_blob(
      {.shape = batch > 1 ? Dims{1, std::ssize(values) / batch} : Dims{std::ssize(values)}, .batch = batch},
      floats);
}

/// An Extractor that takes and gives plain values.
struct Inference : ncnn::Extractor {
  Inference(TestNet& net, const std::vector<std::pair<const char*, Values>>& feeds)
      : Extractor(net.net().create_extractor()) {
    for (const auto& [name, values] : feeds) input(name, mat_of(values));
  }

  Values operator[](auto blob) {
    ncnn::Mat result;
    EXPECT_EQ(extract(blob, result), 0);
    const std::vector<float> values = blobs::read_blob(result);
    return {values.begin(), values.end()};
  }
};

/// For results that are written to three digits, and stored in f16.
::testing::AssertionResult about(const Values& got, const Values& expected) {
  return is_near(got, expected, 2e-3);
}

Values times(Values values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

double swish(double value) {
  return value / (1 + std::exp(-value));
}

TEST(NcnnLikeStock, ReadsABlobThatIsFedInsideAFusion) {
  TestNet net(kNormAndRelu, by_default());
  EXPECT_EQ((Inference(net, {{"x", kX}, {"n", {5, -6, 7, 8}}})["out"]), (Values{5, 0, 7, 8}));
  EXPECT_THAT(describe_fusions(net.net()),
              HasSubstr("ncnn's layers, not LayerNorm+ReLU: a blob inside it was fed"));
}

TEST(NcnnLikeStock, ReadsASumThatIsExtractedAndFedBack) {
  TestNet net(kGatedBlock, by_default());
  const std::vector<std::pair<const char*, Values>> inputs = {{"x", kX}, {"r", kX}, {"c", {2, 2, 2, 2}}};
  for (const bool in_the_same : {true, false}) {
    Inference first(net, inputs);
    Values sum = first["s"];
    for (size_t index = 0; index < sum.size(); ++index) sum[index] += 12 - 4 * kX[index];
    Inference second(net, inputs);
    Inference& inference = in_the_same ? first : second;
    inference.input("s", mat_of(sum));
    inference.input("s", ncnn::VkMat());
    EXPECT_TRUE(about(inference["out"], times(kNormalized, -swish(2))));
  }
}

TEST(NcnnLikeStock, ReadsAMatThatIsFedBesideALayerThatStockRunsOnTheCpu) {
  TestNet net(model_of_script("a = ReLU x; b = ExpandDims a axes=0; out = ReLU b"), by_default());
  ASSERT_THAT(report_fusions(net.net()).moved_to_gpu, ::testing::SizeIs(1));
  for (const char* name : {"a", "b"}) {
    Inference inference(net, {{"x", kX}});
    EXPECT_EQ(inference[name], kX);
    inference.input(name, mat_of({101, 102, 103, 104}));
    EXPECT_EQ(inference["out"], (Values{101, 102, 103, 104})) << name;
  }
}

TEST(NcnnLikeStock, UploadsAMatThatIsFedOverAnOutputOfSuchALayer) {
  for (const char* layer : {"Squeeze a", "ExpandDims a axes=0", "MVN a variance=1"}) {
    TestNet net(model_of_script(concat("a = ReLU x; out = ", layer)), by_default());
    Inference inference(net, {{"x", kX}});
    inference["out"];
    EXPECT_THAT(report_fusions(net.net()).on_cpu, ::testing::IsEmpty());
    inference.input("out", mat_of({5, 6, 7, 8}));
    ncnn::VkCompute cmd(net.net().vulkan_device());
    ncnn::VkMat on_gpu;
    ASSERT_EQ(inference.extract("out", on_gpu, cmd), 0);
    ASSERT_EQ(cmd.submit_and_wait(), 0);
    inference.input("out", ncnn::Mat());
    EXPECT_EQ(inference["out"], (Values{5, 6, 7, 8})) << layer;
    // A program that extracts only VkMats gets the result, where stock ncnn gives it an empty one.
    const Outcome on_device = net.run_on_device({{"x", {.shape = {4}, .type = DType::f16}, kX}}, {"out"});
    EXPECT_THAT(on_device.blobs[0], ::testing::SizeIs(4)) << layer;
  }
}

TEST(NcnnLikeStock, KeepsTheCopiesOfAConstantBetweenExtractions) {
  const auto rms_norm = [](const char* input, const char* output) {
    return concat("; q", input, " = square ", input, "; v", input, " = mean q", input, " 0; e", input,
                  " = add v", input, " eps; t", input, " = sqrt e", input, "; ", output, " = div ", input,
                  " t", input);
  };
  TestNet net(model_of_script("eps = const 1 0.5" + rms_norm("x", "first") + rms_norm("r", "second")),
              by_default());
  // The squares of r overflow fp16, unless its chain is fused.
  const std::vector<std::pair<const char*, Values>> inputs = {{"x", kX}, {"r", times(kX, 1000)}};
  Inference inference(net, inputs);
  inference["first"];
  inference.input("eps_1", mat_of({60000}));  // ncnn prefers the copy that it has on the GPU.
  inference.input("r", mat_of(kX));
  EXPECT_TRUE(about(inference["second"], times(kX, 1 / std::sqrt(8))));

  Inference unfed(net, inputs);
  unfed["first"];
  EXPECT_TRUE(about(unfed["second"], times(kX, 1 / std::sqrt(7.5))));

  Inference replaced(net, {{"x", kX}, {"r", kX}});
  replaced["first"];
  replaced.input("eps_1", mat_of({8.5}));
  replaced.input("eps_1", ncnn::VkMat());
  EXPECT_TRUE(about(replaced["second"], times(kX, 0.25)));
}

TEST(NcnnLikeStock, NeedsNothingBeforeAFedBlob) {
  TestNet net(model_of_script("a = Swish x; s = mul a 0.5; out = Softmax s"), by_default());
  EXPECT_TRUE(about(Inference(net, {{"s", kX}})["out"], {0.032, 0.087, 0.237, 0.644}));
}

TEST(NcnnLikeStock, ReadsAConstantThatIsFed) {
  TestNet net(model_of_script("m = const 4; s = add x m; out = Softmax s"), by_default());
  EXPECT_TRUE(about(Inference(net, {{"x", kX}, {"m", {0, 0, -1e4, -1e4}}})["out"], {0.269, 0.731, 0, 0}));
  EXPECT_EQ(net.fused_dispatches(), 1);
}

TEST(NcnnLikeStock, ReadsNoInputBeforeItIsNeeded) {
  TestNet net(kGatedBlock, by_default());
  EXPECT_EQ((Inference(net, {{"x", kX}, {"r", kX}})["side"]), times(kX, -2));

  Inference inference(net, {{"x", kX}, {"r", kX}, {"c", {1, 1, 1, 1}}});
  EXPECT_EQ(inference["side"], times(kX, -2));
  inference.input("c", mat_of({3, 3, 3, 3}));
  EXPECT_TRUE(about(inference["out"], times(kNormalized, swish(3))));
}

TEST(NcnnLikeStock, KeepsTheItemsOfABatchApartWhereThePackingChanges) {
  if (!kHasBatches) GTEST_SKIP() << "this ncnn has no batches";
  TestNet net(model_of_script("n = LayerNorm x size=4 affine=0; out = Reshape n w=-1"), by_default());
  Inference inference(net, {});
  inference.input("x", mat_of({1, 2, 3, 4, 8, 1, 1, 0}, 2));
  EXPECT_TRUE(about(inference["out"], joined(kNormalized, {1.718, -0.469, -0.469, -0.781})));
  EXPECT_EQ(net.fused_dispatches(), 1);
}

TEST(NcnnLikeStock, DoesNotRoundTheInputOfAnMvn) {
  for (const char* script : {"out = MVN x variance=1", "a = ExpandDims x axes=0; out = MVN a variance=1"}) {
    TestNet net(model_of_script(script), by_default());
    EXPECT_TRUE(
        about(Inference(net, {{"x", {1000.1, 1000.2, 1000, 999.9}}})["out"], {0.446, 1.340, -0.447, -1.341}));
    EXPECT_TRUE(about(Inference(net, {{"x", {65535, 0, 0, 0}}})["out"], {1.732, -0.577, -0.577, -0.577}));
    EXPECT_EQ(net.dispatch_count(), 2) << script;
  }
}

TEST(NcnnLikeStock, HasItsOutputLast) {
  TestNet net(kNormAndRelu, by_default());
  const ncnn::Net& own = net.net();
  for (const int last : {static_cast<int>(own.blobs().size()) - 1, own.layers().back()->tops[0]}) {
    Inference inference(net, {{"x", kX}});
    EXPECT_EQ(own.blobs()[last].name, "out");
    EXPECT_TRUE(about(inference[last], {0, 0, 0.447, 1.341}));
    EXPECT_TRUE(about(inference["out"], {0, 0, 0.447, 1.341}));
  }
  EXPECT_EQ(net.fused_dispatches(), 2);
  EXPECT_EQ(std::ranges::count(own.blobs(), -1, &ncnn::Blob::consumer), 1);
}

TEST(NcnnLikeStock, LetsAProgramExtractEveryBlobInEitherOrder) {
  TestNet net(kNormAndRelu, by_default());
  const int count = static_cast<int>(net.net().blobs().size());
  for (const bool forwards : {true, false, true}) {
    Inference inference(net, {{"x", kX}});
    inference.set_light_mode(false);
    for (int step = 0; step < count; ++step) inference[forwards ? step : count - 1 - step];
    EXPECT_TRUE(about(Inference(net, {{"x", kX}})["n"], kNormalized));
  }
}

TEST(NcnnLikeStock, MovesInt8ThroughExpandDims) {
  if (!NCNN_INT8) GTEST_SKIP() << "this ncnn has no int8";
  TestNet net({{"Quantize q 1 1 x q scales=1", "ExpandDims e 1 1 q out axes=0"}, {10}}, by_default());
  EXPECT_EQ((Inference(net, {{"x", {0, 1, 2, 3, 4, 5, 6, 7}}})["out"]),
            (Values{0, 10, 20, 30, 40, 50, 60, 70}));
}

TEST(NcnnLikeStock, LetsAProgramReuseTheMemoryOfItsWeights) {
  ncnn::Net net;
  net.opt = by_default().opt;
  const Model model = model_of_script(
      "n = Normalize x across_pixels=1 shared_scale=1 scales=1 +1; w = const 1; out = mul n w");
  ASSERT_EQ(load_param_mem(net, param_text(model.layers).c_str()), 0);
  std::array<float, 2> weights = {2, 3};
  net.load_model(reinterpret_cast<const unsigned char*>(weights.data()));
  weights = {};
  for (const auto& [name, expected] :
       {std::pair{"out", times({0.365, 0.730, 1.095, 1.461}, 3)}, {"w", {3}}}) {
    ncnn::Extractor extractor = net.create_extractor();
    extractor.input("x", mat_of(kX));
    ncnn::Mat result;
    ASSERT_EQ(extractor.extract(name, result), 0);
    EXPECT_TRUE(about({&result[0], &result[0] + result.w}, expected));
  }
}

TEST(NcnnLikeStock, TreatsNanAndInfinityAsItDoes) {
  TestNet relu(kNormAndRelu, by_default());
  EXPECT_EQ((Inference(relu, {{"x", {NAN, 2, 3, 4}}})["out"]), Values(4, 0));
  EXPECT_EQ(relu.fused_dispatches(), 1);
  for (const char* activation : {"Swish a", "GELU a fast=1"}) {
    TestNet net(
        model_of_script(std::string("n = RMSNorm x size=4 affine=0; a = add n r; out = ") + activation),
        {.load = LoadOptions{}});
    const Values got = Inference(net, {{"x", kX}, {"r", {-INFINITY, -1e38, -100, 1e38}}})["out"];
    EXPECT_THAT(got, ::testing::ElementsAre(::testing::IsNan(), 0, 0, ::testing::DoubleNear(1e38, 1e33)));
    EXPECT_EQ(net.fused_dispatches(), 1);
  }
}

TEST(NcnnLikeStock, NormalizesABlobWithRoomBetweenItsChannels) {
  for (const char* script :
       {"y = RMSNorm x size=4 eps=0.0 affine=0", "n = RMSNorm x size=4 eps=0.0 affine=0; y = ReLU n"}) {
    TestNet net(model_of_script(script), {.load = LoadOptions{}});
    ncnn::VkBlobAllocator memory(net.net().vulkan_device());
    ncnn::VkStagingAllocator staging(net.net().vulkan_device());
    ncnn::Option opt = net.net().opt;
    opt.blob_vkallocator = &memory;
    opt.staging_vkallocator = &staging;
    ncnn::Mat cache(4, 64, 3);
    cache.fill(2.0F);
    ncnn::VkCompute cmd(net.net().vulkan_device());
    ncnn::VkMat used;
    cmd.record_clone(cache, used, opt);
    ASSERT_EQ(cmd.submit_and_wait(), 0);
    used.h = 2;  // As a KV cache has it.
    Inference inference(net, {});
    inference.set_light_mode(false);
    inference.input("x", used);
    EXPECT_TRUE(is_near(inference["y"], Values(24, 1), 1e-6));
  }
}

/// A program's layer, which runs a function and passes its input on.
struct Callback : ncnn::Layer {
  explicit Callback(const std::function<int()>* given) : function(given) {
    one_blob_only = support_inplace = true;
  }

  using Layer::forward_inplace;
  int forward_inplace(ncnn::Mat& /*blob*/, const ncnn::Option& /*opt*/) const override {
    return (*function)();
  }

  const std::function<int()>* function;
};

class NcnnWithCallback : public ::testing::Test {
 protected:
  NetSetup setup() {
    NetSetup result = by_default();
    result.before_registering = [this](ncnn::Net& net) {
      const auto create = [](void* given) -> ncnn::Layer* {
        return new Callback(static_cast<std::function<int()>*>(given));
      };
      net.register_custom_layer("Callback", create, nullptr, &function_);
    };
    return result;
  }

  std::function<int()> function_;
  TestNet net_{
      model_of_script("a = Callback x; b = mul a 2.0; n = LayerNorm b size=4 affine=0; m = add n 1.0; k = "
                      "Callback r; out = mul m k"),
      setup()};
};

TEST_F(NcnnWithCallback, ExtractsInnerBlobsAfterAnExtractionHasFailed) {
  for (const int failing_call : {1, 2}) {
    int calls = 0;
    function_ = [&] { return ++calls == failing_call ? -7 : 0; };
    for (const bool fails : {true, false}) {
      Inference inference(net_, {{"x", kX}, {"r", kX}});
      ncnn::Mat result;
      if (fails) {
        EXPECT_EQ(inference.extract("out", result), -7);
        inference.input("b", mat_of(kX));
      }
      EXPECT_TRUE(about(inference["n"], kNormalized));
    }
  }
}

TEST_F(NcnnWithCallback, StaysFusedAroundAnotherNetThatFails) {
  TestNet inner(kNormAndRelu, by_default());
  function_ = [&] {
    ncnn::Mat unused;
    log_of([&] { EXPECT_NE(Inference(inner, {}).extract("out", unused), 0); });
    EXPECT_TRUE(about(Inference(inner, {{"x", kX}})["n"], kNormalized));
    return 0;
  };
  EXPECT_TRUE(about(Inference(net_, {{"x", kX}, {"r", kX}})["out"], {-0.341, 1.106, 4.342, 9.366}));
  EXPECT_EQ(net_.fused_dispatches(), 1);
}

TEST_F(NcnnWithCallback, NeedsNoMoreStackForADeeperNet) {
  const auto stack_for = [&](int blocks, bool skip_comes_first) {
    std::string script = "x0 = Callback x";
    for (int index = 0; index < blocks; ++index) {
      const std::string skip = concat("x", index);
      script += concat("; n", index, " = RMSNorm ", skip, " size=4 eps=0.0 affine=0; h", index,
                       " = Padding n", index, "; x", index + 1, " = add ",
                       skip_comes_first ? concat(skip, " h", index) : concat("h", index, " ", skip));
    }
    NetSetup in_f32 = setup();
    in_f32.opt = gpu_options();
    TestNet net(model_of_script(script), in_f32);
    uintptr_t deepest = 0;
    function_ = [&] {
      const volatile int local = 0;
      deepest = reinterpret_cast<uintptr_t>(&local);
      return local;
    };
    const Values got = Inference(net, {{"x", {1, 1, 1, 1}}})[concat("x", blocks).c_str()];
    EXPECT_TRUE(about(got, Values(4, blocks + 1)));
    return reinterpret_cast<uintptr_t>(&deepest) - deepest;
  };
  for (const bool skip_comes_first : {true, false})
    EXPECT_LT(stack_for(500, skip_comes_first), stack_for(150, skip_comes_first) * 3 / 2);
}

TEST(NcnnLikeStock, ServesThreadsThatExtractDifferentBlobs) {
  TestNet net(kGatedBlock, by_default());
  std::vector<std::thread> threads;
  for (const auto& wanted : {std::pair{"out", times(kNormalized, swish(2))},
                             {"n", kNormalized},
                             {"s", times(kX, 2)},
                             {"u", Values(4, swish(2))}}) {
    threads.emplace_back([&net, wanted] {
      for (int run = 0; run < 10; ++run)
        EXPECT_TRUE(
            about(Inference(net, {{"x", kX}, {"r", kX}, {"c", {2, 2, 2, 2}}})[wanted.first], wanted.second));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace vknorm::test
