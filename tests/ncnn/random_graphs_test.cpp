// On random graphs, the fused net agrees with the unfused one, and what can run fused does.
// VKNORM_GRAPHS is how many to try, and VKNORM_FIRST_GRAPH the seed of the first.
#include <cstdlib>

#include <gmock/gmock.h>
#include <pipelinecache.h>

#include "random_script.h"
#include "script.h"

namespace vknorm::test {
namespace {

using ::testing::PrintToString;

constexpr int kUsesOfAGraph = 10;
const std::array<conformance::Narrowing, 4> kDevices = {{
    {},
    {.max_bindings = 4},
    {.subgroups = false, .storage_16bit = false, .smallest_workgroups = true},
    {.max_grid = 2, .max_binding_bytes = 1024},
}};

unsigned setting(const char* variable, unsigned otherwise) {
  const char* text = std::getenv(variable);
  return text == nullptr ? otherwise : static_cast<unsigned>(std::stoul(text));
}

/// The unfused net rounds after every layer, and ncnn's bf16 truncates. ncnn's GPU layer has no exact GELU.
/// The last bit of a float can move an int8 by a step.
double tolerance(const RandomGraph& graph, DType type) {
  const double rounding = type == DType::f32 ? 2e-5 : (type == DType::f16 ? 5e-3 : 6e-2);
  return rounding + (graph.has_exact_gelu ? 2e-3 : 0) + (graph.has_int8 ? 5e-2 : 0);
}

/// The graph of a script, whose blobs have the shapes that `stock` gives them.
RandomGraph graph_of(const RandomScript& script, TestNet& stock) {
  RandomGraph graph;
  std::vector<Feed> feeds;
  for (const auto& [name, sizes] : script.inputs) {
    graph.inputs.push_back(name);
    feeds.push_back({name.c_str(), {.shape = sizes}, noise(element_count(sizes), 1)});
  }
  const std::vector<ncnn::Blob>& blobs = stock.net().blobs();
  std::vector<const char*> names;
  for (const ncnn::Blob& blob : blobs) names.push_back(blob.name.c_str());
  graph.extractable.assign(names.begin(), names.end());
  stock.net().opt.lightmode = false;
  const Outcome outcome = stock.run(feeds, names);
  for (size_t index = 0; const Dims& sizes : outcome.shapes) graph.shapes[names[index++]] = sizes;
  for (const ncnn::Layer* layer : stock.net().layers()) {
    GraphLayer& own = graph.layers.emplace_back();
    for (const int bottom : layer->bottoms) own.bottoms.push_back(blobs[bottom].name);
    for (const int top : layer->tops) own.tops.push_back(blobs[top].name);
  }
  return graph;
}

/// The blobs that a program may feed: those that it keeps, and any that is neither inside a fusion nor a
/// constant. A Split's tops are left out, since it overwrites them all whenever it runs.
std::vector<std::string> feedable(const RandomGraph& graph, const Report& report) {
  std::set<std::string> hidden(graph.inputs.begin(), graph.inputs.end());
  for (const FusionReport& fusion : report.fusions) {
    for (const int index : fusion.layers) {
      for (const std::string& bottom : graph.layers[index].bottoms) {
        const auto makes_it = [&](int own) {
          return std::ranges::count(graph.layers[own].tops, bottom) != 0;
        };
        if (std::ranges::any_of(fusion.layers, makes_it)) hidden.insert(bottom);
      }
    }
  }
  std::set<std::string> constants;
  std::vector<std::string> names;
  for (const GraphLayer& layer : graph.layers) {
    const bool is_constant = layer.bottoms.empty()
                                 ? !layer.tops[0].starts_with("in")
                                 : constants.contains(layer.bottoms[0]) && layer.bottoms.size() == 1;
    for (const std::string& top : layer.tops) {
      if (is_constant) constants.insert(top);
      if (layer.tops.size() > 1) continue;
      if ((!is_constant && !hidden.contains(top)) || std::ranges::count(graph.keep, top) != 0)
        names.push_back(top);
    }
  }
  return names;
}

class NcnnRandomGraphs : public ::testing::Test {
 protected:
  void try_graph(unsigned seed) {
    Dice dice(seed);
    const RandomGraph graph = random_graph(dice);
    DType type = dice.among({DType::f32, DType::f32, DType::f16, DType::bf16});
    // Stock ncnn's Permute gets these shapes wrong in 16 bits, and differently from run to run.
    if (graph.transposes_channels) type = DType::f32;
    const size_t device = dice.among<size_t>({0, 0, 0, 1, 1, 2, 3});
    SCOPED_TRACE("seed " + std::to_string(seed) + ", " + to_string(type) + ", device " +
                 std::to_string(device) + ", keeping " + PrintToString(graph.keep) + "\n" +
                 param_text(graph.model.layers));

    NetSetup setup = {.opt = gpu_options(type), .keep = graph.keep};
    setup.opt.pipeline_cache = &pipelines_;
    setup.opt.use_bf16_storage &=
        ncnn::get_gpu_info().support_bf16_storage();  // Release 20260113 does not check.
    if (!states_[device]) states_[device] = narrowed_state(setup.opt, kDevices[device]);
    setup.state = states_[device];
    TestNet unfused(graph.model, setup);
    setup.fuse = true;
    TestNet fused(graph.model, setup);
    ASSERT_EQ(unfused.load_code(), 0);
    ASSERT_EQ(fused.load_code(), 0);

    if (graph.has_int8 && !fused.net().opt.use_vulkan_compute) {
      EXPECT_THAT(fused.fusions(), ::testing::IsEmpty());
      seen_ += "this release has no int8 on the GPU\n";
      return;
    }

    const int batch = kHasBatches && dice.one_in(5) ? 2 : 1;
    for (int use = 0; use < kUsesOfAGraph; ++use)
      try_use(graph, {.type = type, .batch = batch}, unfused, fused, dice);
    check_fusions(graph, setup.state->profile.get(), fused);
  }

  void try_script(unsigned seed) {
    Dice dice(seed);
    const RandomScript script = random_script(dice);
    const Model model = model_of_script(script.script);
    TestNet stock(model, {.opt = cpu_options(), .plugin = false});
    RandomGraph graph = graph_of(script, stock);
    graph.has_cpu_layer = true;
    graph.fed_mean = 2.5;  // A root may be taken of it.
    if (dice.one_in(5)) graph.keep = {graph.extractable[dice.below(graph.extractable.size())]};
    const size_t device = dice.among<size_t>({0, 0, 0, 1});
    SCOPED_TRACE("seed " + std::to_string(seed) + ", device " + std::to_string(device) + ", keeping " +
                 PrintToString(graph.keep) + "\n" + param_text(model.layers));

    NetSetup setup = {.load = LoadOptions{.keep = graph.keep}};
    setup.opt.pipeline_cache = &pipelines_;
    if (!states_[device]) states_[device] = narrowed_state(setup.opt, kDevices[device]);
    setup.state = states_[device];
    TestNet fused(model, setup);
    ASSERT_EQ(fused.load_code(), 0);
    graph.outside = feedable(graph, report_fusions(fused.net()));
    const BlobSpec spec = {.batch = kHasBatches && dice.one_in(5) ? 2 : 1};
    for (int use = 0; use < kUsesOfAGraph; ++use) try_use(graph, spec, stock, fused, dice);

    const std::vector<std::string> outputs(stock.net().output_names().begin(),
                                           stock.net().output_names().end());
    expect_agreement(graph, spec, {{}, outputs}, false, stock, fused, dice);
    const std::vector<FusionReport> fusions = report_fusions(fused.net()).fusions;
    for (const FusionReport& fusion : fusions)
      seen_ += fusion.ran_as + (fusion.reason.empty() ? "\n" : " in part\n");
    if (!graph.keep.empty() || device != 0) return;
    EXPECT_EQ(std::ssize(fusions), script.norms) << describe_fusions(fused.net());
    EXPECT_THAT(fusions, ::testing::Each(::testing::Field(&FusionReport::ran_as, ::testing::Ne(""))))
        << describe_fusions(fused.net());
  }

  void try_use(const RandomGraph& graph, BlobSpec spec, TestNet& unfused, TestNet& fused, Dice& dice) {
    const bool light = unfused.net().opt.lightmode = fused.net().opt.lightmode = !dice.one_in(3);
    // ncnn cannot extract a VkMat from a layer on the CPU, where an int8 layer may be.
    const bool on_device = !graph.has_cpu_layer && !graph.has_int8 && dice.one_in(3);
    expect_agreement(graph, spec, random_use(graph, light, dice), on_device, unfused, fused, dice);
  }

  static void expect_agreement(const RandomGraph& graph, BlobSpec spec, const Use& use, bool on_device,
                               TestNet& unfused, TestNet& fused, Dice& dice) {
    const bool light = fused.net().opt.lightmode;
    std::vector<Feed> feeds;
    for (const std::vector<std::string>* names : {&graph.inputs, &use.fed}) {
      for (const std::string& name : *names) {
        spec.shape = graph.shapes.at(name);
        spec.pack = dice.one_in(3) ? 1 : blobs::natural_pack(spec.shape);
        feeds.push_back({name.c_str(), spec,
                         noise(element_count(spec.shape) * spec.batch, dice.below(1000),
                               names == &use.fed ? graph.fed_mean : 0)});
      }
    }
    std::vector<const char*> outputs;
    for (const std::string& name : use.extracted) outputs.push_back(name.c_str());
    SCOPED_TRACE("feeding " + PrintToString(use.fed) + " and extracting " + PrintToString(use.extracted) +
                 (light ? ", light" : "") + (on_device ? ", on the device" : "") + ", batch " +
                 std::to_string(spec.batch));

    const auto run = on_device ? &TestNet::run_on_device : &TestNet::run;
    const Outcome expected = (unfused.*run)(feeds, outputs);
    const Outcome got = (fused.*run)(feeds, outputs);
    ASSERT_EQ(expected.code, 0);
    ASSERT_EQ(got.code, 0);
    EXPECT_EQ(got.shapes, expected.shapes);
    for (size_t index = 0; index < outputs.size(); ++index) {
      EXPECT_TRUE(near(got.blobs[index], expected.blobs[index], tolerance(graph, spec.type)))
          << outputs[index];
    }
  }

  void check_fusions(const RandomGraph& graph, const DeviceProfile& profile, TestNet& fused) {
    std::vector<Expectation> expectations = graph.expectations;
    std::erase_if(expectations, [](const Expectation& expected) { return expected.pattern.empty(); });
    ASSERT_EQ(fused.fusions().size(), expectations.size());
    for (size_t index = 0; const Expectation& expected : expectations) {
      SCOPED_TRACE(expected.pattern);
      EXPECT_EQ(fused.fusions()[index].pattern, expected.pattern);
      const FusionReport outcome = report_fusions(fused.net()).fusions[index++];
      if (outcome.ran_as.empty()) {
        EXPECT_EQ(outcome.reason, "");
        continue;
      }
      const bool fits = expected.bindings <= profile.max_bindings;
      EXPECT_EQ(outcome.ran_as == expected.pattern, fits) << outcome.ran_as << ": " << outcome.reason;
      seen_ += fits ? expected.pattern : "device refused";
      seen_ += fits && graph.has_int8 ? " beside int8\n" : "\n";
    }
  }

  ncnn::PipelineCache pipelines_{ncnn::get_gpu_device()};
  std::array<std::shared_ptr<plugin::DeviceState>, kDevices.size()> states_;
  std::string seen_;  ///< A line for what became of each fusion that was needed.
};

TEST_F(NcnnRandomGraphs, AgreeWithTheUnfusedNetAndRunFused) {
  constexpr unsigned kUsual = 30;
  const unsigned first = setting("VKNORM_FIRST_GRAPH", 0);
  const unsigned count = setting("VKNORM_GRAPHS", kUsual);
  for (unsigned seed = first; seed < first + count && !HasFailure(); ++seed) try_graph(seed);
  if (count < kUsual || HasFailure()) return;
  for (const char* outcome :
       {"Add+Split+", "Add+Permute", "LayerNorm", "RMSNorm", "GroupNorm", "InstanceNorm", "+Swish", "+GELU",
        "+ReLU", "device refused", NCNN_INT8 ? "int8" : ""}) {
    EXPECT_THAT(seen_, ::testing::HasSubstr(outcome));
  }
}

TEST_F(NcnnRandomGraphs, ThroughLoadParamAgreeWithStockNcnnAndRunFused) {
  constexpr unsigned kUsual = 30;
  const unsigned first = setting("VKNORM_FIRST_GRAPH", 0);
  const unsigned count = setting("VKNORM_GRAPHS", kUsual);
  for (unsigned seed = first; seed < first + count && !HasFailure(); ++seed) try_script(seed);
  if (count < kUsual || HasFailure()) return;
  for (const char* outcome : {"Mul+Add+", "Split+", "Permute+", "Reshape+", "[LayerNorm]", "[RMSNorm]",
                              "Softmax", "+Mul", "+Add", "+Permute", "+ReLU", "in part"}) {
    EXPECT_THAT(seen_, ::testing::HasSubstr(outcome));
  }
}

}  // namespace
}  // namespace vknorm::test
