// ncnn's own layers run wherever the plugin's cannot, and cost nothing until then.
#include <gmock/gmock.h>

#include "script.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;

/// While it lives, it watches the pipelines and the memory that ncnn asks the driver for, and may refuse
/// ours.
class Driver {
 public:
  Driver() {
    ncnn::get_gpu_device();
    self = this;
    create_module_ = std::exchange(ncnn::vkCreateShaderModule, create_module);
    create_pipelines_ = std::exchange(ncnn::vkCreateComputePipelines, create_pipelines);
    allocate_ = std::exchange(ncnn::vkAllocateMemory, [](auto device, auto info, auto... rest) {
      self->allocated_bytes += info->allocationSize;
      return self->allocate_(device, info, rest...);
    });
  }

  ~Driver() {
    ncnn::vkCreateShaderModule = create_module_;
    ncnn::vkCreateComputePipelines = create_pipelines_;
    ncnn::vkAllocateMemory = allocate_;
  }

  bool refuses_ours = false;
  int refusals = 0;
  int stock_pipelines = 0;
  uint64_t allocated_bytes = 0;

 private:
  static VkResult VKAPI_CALL create_module(VkDevice device, const VkShaderModuleCreateInfo* info,
                                           const VkAllocationCallbacks* callbacks, VkShaderModule* shader) {
    // Each of ncnn's shaders names a blob.
    const std::string_view code(reinterpret_cast<const char*>(info->pCode), info->codeSize);
    self->is_ours_ = code.find("blob") == std::string_view::npos;
    return self->create_module_(device, info, callbacks, shader);
  }

  static VkResult VKAPI_CALL create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                              const VkComputePipelineCreateInfo* infos,
                                              const VkAllocationCallbacks* callbacks, VkPipeline* pipelines) {
    self->stock_pipelines += self->is_ours_ ? 0 : 1;
    if (!self->is_ours_ || !self->refuses_ours)
      return self->create_pipelines_(device, cache, count, infos, callbacks, pipelines);
    ++self->refusals;
    return VK_ERROR_INITIALIZATION_FAILED;
  }

  static inline Driver* self = nullptr;
  bool is_ours_ = false;
  decltype(ncnn::vkCreateShaderModule) create_module_;
  decltype(ncnn::vkCreateComputePipelines) create_pipelines_;
  decltype(ncnn::vkAllocateMemory) allocate_;
};

const std::vector<Feed> kFeeds = {{"x", {.shape = {8, 3, 4}}, noise(96, 1)}};

void expect_stock_result(const Model& model, const TestNet& net) {
  const Outcome expected = stock_outcome(model, kFeeds, {"y"});
  const Outcome got = net.run(kFeeds);
  ASSERT_EQ(got.code, 0);
  EXPECT_EQ(got.shapes, expected.shapes);
  EXPECT_TRUE(is_near(got.blobs[0], expected.blobs[0], 2e-5));
}

TEST(NcnnSafetyNet, RunsTheOriginalLayersIfTheDriverRefusesOurPipelines) {
  for (const auto& [script, report] : std::vector<std::pair<const char*, const char*>>{
           {"y = LayerNorm x size=4 +8", "left LayerNorm to_y: "},
           {"y = GroupNorm x groups=2 channels=8 +16", "GroupNorm"},
           {"a = neg x hints=3,4,3,8; y = InstanceNorm a channels=8 +16", "left InstanceNorm to_y: "},
           {"w = const 8; a = add x w; n = RMSNorm a size=4 +4; s = Scale n channels=8 +8; y = Swish s",
            "ncnn's layers, not Add+RMSNorm+Scale+Swish: "},
           {"q = Power x exponent=2.0; v = mean q -1; e = const 1 0.5; a = add v e; t = sqrt a; y = div x t",
            "ncnn's layers, not [RMSNorm]: "},
           {"y = Normalize x scales=8 +8", "ncnn's layers, not Normalize: "},
           {"a = neg x; m = MVN a variance=1; y = ExpandDims m axes=0",
            "ncnn's layers, not UnaryOp+MVN+Reshape: "},
           {"y = Softmax x", "ncnn's layers, not Softmax: "},
           {"a = BatchNorm x channels=8 +32; b = Exp a; y = neg b",
            "ncnn's layers, not BatchNorm+Exp+UnaryOp: "},
           {"a,b = Slice x cuts=4; c = neg b; y = Concat c a",
            "ncnn's layers, not Slice+UnaryOp+Concat: "}}) {
    SCOPED_TRACE(script);
    Driver driver;
    driver.refuses_ours = true;
    const Model model = model_of_script(script);
    log_of([&, expected = report] {
      TestNet net(model, {.load = LoadOptions{}});
      expect_stock_result(model, net);
      EXPECT_GT(std::exchange(driver.refusals, 0), 0);
      expect_stock_result(model, net);
      EXPECT_EQ(driver.refusals, 0) << "it should not try again";
      EXPECT_EQ(net.dispatch_count(), 0);
      EXPECT_THAT(describe_fusions(net.net()),
                  ::testing::AllOf(HasSubstr(expected), HasSubstr("could not create its pipeline")));
    });
  }
}

TEST(NcnnSafetyNet, AlsoHoldsUpTheLayersOfRegisterLayers) {
  Driver driver;
  driver.refuses_ours = true;
  const Model model = model_of_script("y = LayerNorm x size=4 +8");
  TestNet net(model);
  expect_stock_result(model, net);
  EXPECT_THAT(describe_fusions(net.net()), HasSubstr("left LayerNorm to_y: "));
}

TEST(NcnnSafetyNet, LeavesALayerWithAnUnknownParameterToNcnn) {
  for (const auto& [script, report] : std::vector<std::pair<const char*, const char*>>{
           {"n = RMSNorm x size=4 affine=0; y = Swish n 0=1.702",
            "left Swish to_y: it has the parameter 0, which vknorm does not know\n"},
           {"n = RMSNorm x size=4 affine=0 7=1; y = Swish n",
            "left RMSNorm to_n: it has the parameter 7, which vknorm does not know\n"},
           {"n = RMSNorm x size=4 eps=-1e-3 affine=0; y = Swish n",
            "left RMSNorm to_n: its eps is negative\n"},
           {"a = neg x; y = ExpandDims a axes=0 9=1",
            "left ExpandDims to_y: it has the parameter 9, which vknorm does not know\n"}}) {
    const Model model = model_of_script(script);
    TestNet net(model, {.load = LoadOptions{}});
    expect_stock_result(model, net);
    EXPECT_EQ(describe_norms(net.net()), report);
  }
}

TEST(NcnnSafetyNet, CompilesAnOriginalLayerOnlyWhenItRuns) {
  const Model model = model_of_script(
      "w = const 8; a = add x w; n = InstanceNorm a channels=8 +16; s = Scale n channels=8 +8; y = Swish s");
  TestNet(model_of_script("y = neg x"))
      .run(kFeeds);  // The device keeps the pipelines of uploads and downloads.
  Driver driver;
  const TestNet net(model, {.load = LoadOptions{}});
  expect_stock_result(model, net);
  EXPECT_EQ(driver.stock_pipelines, 0);
  EXPECT_EQ(net.run(kFeeds, {"a"}).code, 0);
  EXPECT_GT(driver.stock_pipelines, 0);
}

TEST(NcnnSafetyNet, KeepsNoSecondCopyOfLargeConstants) {
  std::string script = "a0 = Softmax x";
  for (int index = 0; index < 128; ++index)
    script += concat("; w", index, " = const 65536; b", index, " = add a", index, " w", index, "; a",
                     index + 1, " = Softmax b", index);
  const Model model = model_of_script(script);
  const auto device_bytes = [&](NetSetup setup) {
    setup.opt = gpu_options(DType::f16);
    const Driver driver;
    EXPECT_EQ(TestNet(model, setup).load_code(), 0);
    return driver.allocated_bytes;
  };
  EXPECT_LE(2 * device_bytes({.load = LoadOptions{.probe = false}}), 3 * device_bytes({.plugin = false}));
}

}  // namespace
}  // namespace vknorm::test
