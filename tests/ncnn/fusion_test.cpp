// Fusions of unchanged models, against what ncnn's own layers compute from them, unfused, on the CPU.
#include <gmock/gmock.h>
#include <layer.h>

#include "test_net.h"

namespace vknorm::test {
namespace {

using ::testing::StrEq;
using Names = std::vector<std::string>;

constexpr const char* kAdd = "BinaryOp add 2 1 x r s";
constexpr const char* kNormOfSum = "LayerNorm n 1 1 s y size=8";
constexpr const char* kNormOfInput = "LayerNorm n 1 1 x a size=8";
constexpr const char* kNormOfPermuted = "LayerNorm n 1 1 p q size=8";

struct Graph {
  const char* name;
  Names layers;
  Names patterns;  ///< Expected of load_param.
  Dims x = {4, 8};
  Dims r = {};  ///< Of the second input, if there is one.
  std::vector<const char*> outputs = {"y"};
  bool as_one = true;  ///< False if the shapes, or the order of the outputs, make the fusions give way.
  Names keep = {};
};

// clang-format off
const std::vector<Graph> kGraphs = {
    {"add", {kAdd, kNormOfSum}, {"Add+LayerNorm"}, {4, 8}, {4, 8}},
    {"add_of_a_blob_to_itself", {"Split d 1 2 x a b", "BinaryOp add 2 1 a b s", kNormOfSum}, {"Add+LayerNorm"}},
    {"sum_passed_on", {kAdd, "Split d 1 3 s a b c", "RMSNorm n 1 1 b y size=8"}, {"Add+Split+RMSNorm"}, {3, 8}, {3, 8},
     {"y", "a", "c"}},
    {"sum_asked_for_first", {kAdd, "Split d 1 2 s a b", "LayerNorm n 1 1 b y size=8"}, {"Add+Split+LayerNorm"}, {4, 8},
     {4, 8}, {"a", "y"}, false},
    {"two_blocks", {kAdd, "Split d 1 2 s a b", "LayerNorm n 1 1 b c size=8", "BinaryOp e 2 1 a c t", "Split f 1 2 t u v",
                    "LayerNorm m 1 1 v w size=8", "BinaryOp g 2 1 u w y"},
     {"Add+Split+LayerNorm+Add", "LayerNorm+Add"}, {4, 8}, {4, 8}},
    {"diffusion_block", {kAdd, "Split d 1 2 s a b", "GroupNorm n 1 1 b c groups=2 channels=8", "Swish e 1 1 c y"},
     {"Add+Split+GroupNorm+Swish"}, {8, 3, 5}, {8, 3, 5}, {"y", "a"}},
    {"relu", {"InstanceNorm n 1 1 x a channels=8", "ReLU e 1 1 a y"}, {"InstanceNorm+ReLU"}, {8, 3, 5}},
    {"gelu", {kNormOfInput, "GELU e 1 1 a y"}, {"LayerNorm+GELU"}},
    {"fast_gelu", {kNormOfInput, "GELU e 1 1 a y fast=1"}, {"LayerNorm+GELU"}},
    {"permutes", {"Permute b 1 1 x p order=3", kNormOfPermuted, "Permute a 1 1 q y order=4"}, {"Permute+LayerNorm+Permute"},
     {8, 3, 5}},
    {"transposes", {"Permute b 1 1 x p order=1", kNormOfPermuted, "Permute a 1 1 q y order=1"}, {"Permute+LayerNorm+Permute"},
     {8, 5}},
    {"permutes_of_4_dims", {"Permute b 1 1 x p order=9", kNormOfPermuted, "Permute a 1 1 q y order=18"},
     {"Permute+LayerNorm+Permute"}, {8, 2, 3, 5}},
    {"everything", {kAdd, "Permute b 1 1 s p order=3", kNormOfPermuted, "Permute a 1 1 q t order=4", "Swish e 1 1 t y"},
     {"Add+Permute+LayerNorm+Permute+Swish"}, {8, 3, 5}, {8, 3, 5}},

    {"broadcast", {kAdd, "Split d 1 2 s a b", "LayerNorm n 1 1 b c size=8", "ReLU e 1 1 c y"},
     {"Add+Split+LayerNorm+ReLU"}, {4, 8}, {1, 8}, {"y", "a"}},
    {"broadcast_of_the_first", {kAdd, kNormOfSum}, {"Add+LayerNorm"}, {8}, {4, 8}},
    {"transposes_of_3_dims", {"Permute b 1 1 x p order=1", kNormOfPermuted, "Permute a 1 1 q y order=1"},
     {"Permute+LayerNorm+Permute"}, {8, 8, 5}},
    {"norm_of_two_axes", {"Permute b 1 1 x p order=3", kNormOfPermuted, "Permute a 1 1 q y order=4"},
     {"Permute+LayerNorm+Permute"}, {4, 3, 2}},

    // Only the blobs show that no call can do this.
    {"broadcast_of_both", {kAdd, "Split d 1 2 s a b", "LayerNorm n 1 1 b c size=8", "ReLU e 1 1 c y"},
     {"Add+Split+LayerNorm+ReLU"}, {4, 1}, {1, 8}, {"y", "a"}, false},

    {"hinted_broadcast", {"Input x 0 1 x hints=2,8,4,1", "Input r 0 1 r hints=2,8,1,1", kAdd, kNormOfSum},
     {"Add+LayerNorm"}, {4, 8}, {1, 8}},
    {"scalar_add", {"BinaryOp add 1 1 x s with_scalar=1 scalar=5.0", kNormOfSum}, {"Add+LayerNorm"}},
    {"leaky_relu", {kNormOfInput, "ReLU e 1 1 a y slope=1e-6"}, {"LayerNorm+ReLU"}},
    {"order_not_restored", {"Permute b 1 1 x p order=3", kNormOfPermuted, "Permute a 1 1 q y order=3"},
     {"Permute+LayerNorm+Permute"}, {8, 3, 5}},

    {"subtraction", {"BinaryOp sub 2 1 x r s op=sub", kNormOfSum}, {"BinaryOp+LayerNorm"}, {4, 8}, {4, 8}},
    // These are left alone.
    {"second_consumer", {kNormOfInput, "Split d 1 2 a b c", "ReLU e 1 1 b y"}, {}, {4, 8}, {}, {"y", "c"}},
    {"second_reader", {kNormOfInput, "BinaryOp m 1 1 a c op=mul with_scalar=1 scalar=3.0", "ReLU e 1 1 a y"}, {}},
    {"kept_blob", {kNormOfInput, "ReLU e 1 1 a y"}, {}, {4, 8}, {}, {"a", "y"}, true, {"a"}},
    {"neighbour_on_the_cpu", {kNormOfInput, "ReLU e 1 1 a y feature_mask=16"}, {}},
    {"norm_on_the_cpu", {"LayerNorm n 1 1 x a size=8 feature_mask=16", "ReLU e 1 1 a y feature_mask=16"}, {}, {3, 8}},
};
// clang-format on

Model model_of(const Graph& graph) {
  return {graph.layers, noise(32, 3)};
}

std::vector<Feed> feeds_of(const Graph& graph, int x_batch = 1, int r_batch = 1) {
  std::vector<Feed> feeds = {
      {"x", {.shape = graph.x, .batch = x_batch}, noise(element_count(graph.x) * x_batch, 1)}};
  if (graph.r.rank() > 0) {
    feeds.push_back({"r", {.shape = graph.r, .batch = r_batch}, noise(element_count(graph.r) * r_batch, 2)});
  }
  return feeds;
}

const Graph& graph_named(std::string_view name) {
  return *std::ranges::find(kGraphs, name, &Graph::name);
}

void expect_stock_result(const Graph& graph, const std::vector<Feed>& feeds, const Outcome& got,
                         double tolerance = 2e-5) {
  const Outcome expected = TestNet(model_of(graph), {.opt = cpu_options()}).run(feeds, graph.outputs);
  ASSERT_EQ(got.code, 0);
  EXPECT_EQ(got.shapes, expected.shapes);
  for (size_t index = 0; index < graph.outputs.size(); ++index) {
    EXPECT_TRUE(is_near(got.blobs[index], expected.blobs[index], tolerance)) << graph.outputs[index];
  }
}

class FusedNet : public TestNet {
 public:
  FusedNet(const Graph& graph, const ncnn::Option& opt)
      : TestNet(model_of(graph), {.opt = opt, .load = LoadOptions{.keep = graph.keep}}) {}

  Names patterns() {
    Names names;
    for (const Fusion& fusion : report_fusions(net()).fusions) names.push_back(fusion.pattern);
    return names;
  }
};

class NcnnFusion : public ::testing::TestWithParam<Graph> {};

INSTANTIATE_TEST_SUITE_P(Ncnn, NcnnFusion, ::testing::ValuesIn(kGraphs),
                         [](const auto& test) { return test.param.name; });

TEST_P(NcnnFusion, GivesTheStockResult) {
  const Graph& graph = GetParam();
  const std::vector<Feed> feeds = feeds_of(graph);
  for (const bool light : {true, false}) {
    ncnn::Option opt = gpu_options();
    opt.lightmode = light;
    FusedNet net(graph, opt);
    EXPECT_EQ(net.patterns(), graph.patterns);

    const Outcome outcome = net.run(feeds, graph.outputs);
    // Out of light mode every blob is kept, so ncnn's own GELU runs, which always takes the tanh form.
    expect_stock_result(graph, feeds, outcome, !light && graph.name == std::string("gelu") ? 3e-4 : 2e-5);
    // A norm that this ncnn has only on the CPU then runs there.
    EXPECT_GE(outcome.dispatches + report_fusions(net.net()).on_cpu.size(), graph.patterns.size());
    if (light) {
      EXPECT_EQ(net.fused_dispatches(), graph.as_one ? graph.patterns.size() : 0)
          << describe_fusions(net.net());
    }

    net.net().opt.use_vulkan_compute = false;
    expect_stock_result(graph, feeds, net.run(feeds, graph.outputs));
  }
}

TEST(NcnnFusions, NameTheirLayersInOrder) {
  FusedNet net(graph_named("diffusion_block"), gpu_options());
  EXPECT_THAT(report_fusions(net.net()).fusions.at(0).layers, ::testing::ElementsAre(2, 3, 4, 5));
}

TEST(NcnnFusions, WorkIn16Bits) {
  const Graph& graph = graph_named("diffusion_block");
  for (const auto& [type, last_place] :
       {std::pair{DType::f16, 1.0 / 1024}, std::pair{DType::bf16, 1.0 / 128}}) {
    ncnn::Option options = gpu_options(type);
    // Release 20260113 does not ask the device before it compiles its own layers with bf16.
    options.use_bf16_storage &= ncnn::get_gpu_info().support_bf16_storage();
    const FusedNet net(graph, options);
    expect_stock_result(graph, feeds_of(graph), net.run(feeds_of(graph), graph.outputs), last_place);
    EXPECT_EQ(net.fused_dispatches(), 1);
  }
}

TEST(NcnnFusions, TakeInputsOfDifferentPacking) {
  const Graph& graph = graph_named("add");
  std::vector<Feed> feeds = feeds_of(graph);
  feeds[0].spec.pack = 4;
  const FusedNet net(graph, gpu_options());
  expect_stock_result(graph, feeds, net.run_on_device(feeds));
  EXPECT_EQ(net.fused_dispatches(), 1);
}

TEST(NcnnFusions, TakeBatches) {
  if (!kHasBatches) GTEST_SKIP() << "this ncnn has no batches";
  const Graph& graph = graph_named("sum_passed_on");
  for (const int r_batch : {3, 1}) {
    const std::vector<Feed> feeds = feeds_of(graph, 3, r_batch);
    FusedNet net(graph, gpu_options());
    expect_stock_result(graph, feeds, net.run(feeds, graph.outputs));
    EXPECT_EQ(net.fused_dispatches(), 1);
    net.net().opt.use_vulkan_compute = false;
    expect_stock_result(graph, feeds, net.run(feeds, graph.outputs));
  }
  EXPECT_THAT(log_of([&] { EXPECT_NE(FusedNet(graph, gpu_options()).run(feeds_of(graph, 3, 2)).code, 0); }),
              ::testing::HasSubstr("batches of 2 and 3"));
}

TEST(NcnnFusions, GoOnFromAnInnerBlobThatWasExtracted) {
  Graph graph = graph_named("everything");
  for (const auto& [inner, ran_as] :
       {std::pair{"s", "Permute+LayerNorm+Permute+Swish"}, {"p", "LayerNorm+Permute+Swish"}, {"t", ""}}) {
    graph.outputs = {inner, "y"};
    FusedNet net(graph, gpu_options());
    const Outcome outcome = net.run(feeds_of(graph), graph.outputs);
    expect_stock_result(graph, feeds_of(graph), outcome);
    EXPECT_EQ(outcome.dispatches, *inner == 'p' ? 2 : 1);  // The two layers before p are a call too.
    EXPECT_EQ(report_fusions(net.net()).fusions.at(0).ran_as, ran_as);
  }
}

/// A Padding of nothing stands in for a heavy layer.
const Graph kResidualBlock = {.name = "",
                              .layers = {kAdd, "Split d 1 2 s a b", "LayerNorm n 1 1 b y size=8",
                                         "Padding u 1 1 y v", "BinaryOp m 2 1 a v z op=mul"},
                              .patterns = {},
                              .r = {4, 8},
                              .outputs = {"z"}};

TEST(NcnnFusions, DoNotRunForAResultThatIsFed) {
  std::vector<Feed> feeds = feeds_of(kResidualBlock);
  feeds.push_back({"y", {.shape = {4, 8}}, noise(32, 5)});
  for (const bool light : {true, false}) {
    FusedNet net(kResidualBlock, gpu_options());
    net.net().opt.lightmode = light;
    for (const Outcome& outcome : {net.run(feeds, {"z"}), net.run_on_device(feeds, {"z"})}) {
      expect_stock_result(kResidualBlock, feeds, outcome);
      EXPECT_EQ(outcome.dispatches, 0);
    }
  }
}

TEST(NcnnFusions, WriteTheSumForAReaderThatAsksBeforeTheNormDoes) {
  const FusedNet net(kResidualBlock, gpu_options());
  expect_stock_result(kResidualBlock, feeds_of(kResidualBlock), net.run(feeds_of(kResidualBlock), {"z"}));
  EXPECT_EQ(net.fused_dispatches(), 1);
}

TEST(NcnnFusions, RunOnceThoughAResultIsUsedUpBeforeTheSumIsNeeded) {
  Graph graph = kResidualBlock;
  graph.outputs = {"y", "v", "a", "z"};
  const FusedNet net(graph, gpu_options());
  expect_stock_result(graph, feeds_of(graph), net.run(feeds_of(graph), graph.outputs));
  EXPECT_EQ(net.fused_dispatches(), 1);
}

TEST(NcnnFusions, LeaveTheNamesOfInputsAndOutputsValid) {
  FusedNet net(graph_named("two_blocks"), gpu_options());
  EXPECT_THAT(net.net().input_names(), ::testing::ElementsAre(StrEq("x"), StrEq("r")));
  EXPECT_THAT(net.net().output_names(), ::testing::ElementsAre(StrEq("y")));
}

TEST(NcnnFusions, GoAsFarAsFourBindingsAllow) {
  for (const auto& [name, ran_as] : {std::pair{"add", "Add+LayerNorm"},
                                     {"sum_passed_on", "RMSNorm"},
                                     {"diffusion_block", "GroupNorm+Swish"}}) {
    const Graph& graph = graph_named(name);
    TestNet net(model_of(graph),
                {.load = LoadOptions{}, .narrowing = conformance::Narrowing{.max_bindings = 4}});
    for (int run = 0; run < 2; ++run) {
      Outcome outcome;
      EXPECT_EQ(log_of([&] { outcome = net.run(feeds_of(graph), graph.outputs); }), "");
      expect_stock_result(graph, feeds_of(graph), outcome);
      EXPECT_EQ(outcome.dispatches, 1);
    }
    EXPECT_EQ(report_fusions(net.net()).fusions.at(0).ran_as, ran_as);
  }
}

TEST(NcnnFusions, WithHintsCompileOnlyThePipelineThatWillRun) {
  Graph graph = graph_named("diffusion_block");
  const std::string hint = "3,5,3,8";
  for (std::string& line : graph.layers)
    line += line.starts_with("Split") ? " hints=" + hint + "," + hint : " hints=" + hint;
  graph.layers.insert(graph.layers.begin(), {"Input x 0 1 x hints=" + hint, "Input r 0 1 r hints=" + hint});
  for (const uint32_t bindings : {4U, 8U}) {
    const TestNet net(model_of(graph),
                      {.load = LoadOptions{}, .narrowing = conformance::Narrowing{.max_bindings = bindings}});
    EXPECT_EQ(layer_kernels(*net.backend()).size(), 1);
    expect_stock_result(graph, feeds_of(graph), net.run(feeds_of(graph), graph.outputs));
    EXPECT_EQ(layer_kernels(*net.backend()).size(), 1);
    EXPECT_EQ(net.fused_dispatches(), bindings == 8 ? 1 : 0);
  }
}

TEST(NcnnFusions, KeepTheBlobsOfABinaryFileByIndex) {
  const std::vector<int> words = param_words({kAdd, "LayerNorm n 1 1 s a size=8", "ReLU e 1 1 a y"});
  const auto report_keeping = [&](const LoadOptions& options) {
    ncnn::Net net;
    net.opt = gpu_options();
    const std::string log =
        log_of([&] { load_param(net, reinterpret_cast<const unsigned char*>(words.data()), options); });
    return log + describe_fusions(net);
  };
  for (const char* name : {"", "s"})
    EXPECT_THAT(report_keeping({.keep = {name}}), ::testing::HasSubstr("use keep_indices"));
  for (const int index : {-1, 5})
    EXPECT_THAT(report_keeping({.keep_indices = {index}}),
                ::testing::HasSubstr("no blob " + std::to_string(index)));
  EXPECT_EQ(report_keeping({.keep_indices = {2}}), "1 LayerNorm+ReLU\n");
}

#ifdef __cpp_rtti
TEST(NcnnFusions, LeaveEveryLayerFitForDynamicCast) {
  struct OwnLayer : ncnn::Layer {};
  FusedNet net(graph_named("everything"), gpu_options());
  for (const ncnn::Layer* layer : net.net().layers())
    EXPECT_EQ(dynamic_cast<const OwnLayer*>(layer), nullptr);
}
#endif

TEST(NcnnFusions, LeaveANetOnTheCpuAlone) {
  const Graph& graph = graph_named("everything");
  FusedNet net(graph, cpu_options());
  EXPECT_THAT(net.patterns(), ::testing::IsEmpty());
  expect_stock_result(graph, feeds_of(graph), net.run(feeds_of(graph)));
}

TEST(NcnnFusions, LeaveAProgramsOwnLayersAlone) {
  struct OwnLayer : ncnn::Layer {
    OwnLayer() { support_vulkan = one_blob_only = support_inplace = true; }
  };
  ncnn::Net net;
  net.opt = gpu_options();
  for (const char* type : {"Swish", "RMSNorm"})
    net.register_custom_layer(type, [](void*) -> ncnn::Layer* { return new OwnLayer; });
  const Names layers = {
      kNormOfInput,    "Swish e 1 1 a b", "RMSNorm m 1 1 b c", "ReLU f 1 1 c d", "LayerNorm o 1 1 d g size=8",
      "GELU h 1 1 g y"};
  ASSERT_EQ(load_param_mem(net, param_text(layers).c_str()), 0);
  EXPECT_THAT(report_fusions(net).fusions,
              ::testing::ElementsAre(::testing::Field(&Fusion::pattern, "ReLU+LayerNorm+GELU")));
}

}  // namespace
}  // namespace vknorm::test
