// Compares scripts with stock ncnn on the CPU. The nets of a suite share their pipelines.
#pragma once

#include <gmock/gmock.h>
#include <pipelinecache.h>

#include "base/errors.h"
#include "script.h"

namespace vknorm::test {

class NcnnRuns : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { pipelines = new ncnn::PipelineCache(ncnn::get_gpu_device()); }
  static void TearDownTestSuite() { delete pipelines; }

  static NetSetup loading(DType type = DType::f32, const LoadOptions& options = {}) {
    NetSetup setup = {.opt = gpu_options(type), .load = options};
    setup.opt.pipeline_cache = pipelines;
    setup.opt.use_fp16_arithmetic = type == DType::f16;
    return setup;
  }

  /// Returns the plugin's dispatches.
  static uint64_t expect_stock_result(const std::string& script, const TestNet& net,
                                      const std::vector<Feed>& feeds, double tolerance = 2e-5) {
    const Outcome expected = stock_outcome(model_of_script(script), feeds, {"y"});
    const Outcome got = net.run(feeds);
    EXPECT_EQ(expected.code, 0);
    EXPECT_EQ(got.code, 0);
    EXPECT_EQ(got.shapes, expected.shapes);
    EXPECT_TRUE(is_near(got.blobs[0], expected.blobs[0], tolerance));
    return got.dispatches;
  }

  /// How a blob lies in the Extractor, once `first` has been computed from an x of these sizes.
  static plugin::BlobShape blob_on_gpu(TestNet& net, const Dims& sizes, const char* name, const char* first) {
    ncnn::Extractor extractor = net.net().create_extractor();
    extractor.input("x", blobs::make_blob({.shape = sizes}, std::vector<float>(element_count(sizes), 1)));
    ncnn::Mat unused;
    ncnn::VkMat on_gpu;
    ncnn::VkCompute cmd(net.net().vulkan_device());
    EXPECT_EQ(extractor.extract(first, unused), 0);
    EXPECT_EQ(extractor.extract(name, on_gpu, cmd), 0);
    return plugin::BlobShape(on_gpu);
  }

  static inline ncnn::PipelineCache* pipelines = nullptr;
};

}  // namespace vknorm::test
