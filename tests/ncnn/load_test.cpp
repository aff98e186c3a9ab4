// The forms and options of load_param, and files that are deep or damaged.
#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>

#include "random_script.h"
#include "script.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;

const Model kBlock = model_of_script(
    "a = add x r; q = square a; v = mean q -1; e = add v 0.1; t = rsqrt e; n = mul a t; b = ReLU n "
    "slope=0.1; "
    "c = LayerNorm b size=8 affine=0; d = Permute c order=1; f = Softmax d; g = Padding f; y = ExpandDims g "
    "axes=0");
const std::string kBlockText = param_text(kBlock.layers);
constexpr const char* kBlockReport =
    "1 Add+[RMSNorm]+ReLU\n1 LayerNorm+Permute\n1 Softmax\n1 ExpandDims or Squeeze on the GPU\n";

/// What describe_fusions says, or else the log.
std::string outcome_of(const std::function<int(ncnn::Net&)>& load) {
  ncnn::Net net;
  net.opt = gpu_options();
  int code = 0;
  const std::string log = log_of([&] { code = load(net); });
  // Older releases leave a net half loaded if they cannot parse its file.
  EXPECT_TRUE(code == 0 || (code == -1 && (net.layers().empty() || log.find("vknorm") == std::string::npos)));
  return code == 0 ? describe_fusions(net) : log;
}

std::string outcome_with(const LoadOptions& options, const std::string& text = kBlockText) {
  return outcome_of([&](ncnn::Net& net) { return load_param_mem(net, text.c_str(), options); });
}

TEST(NcnnLoad, HasEveryFormOfNcnnsOwn) {
  const std::vector<int> words = param_words(kBlock.layers);
  const std::string binary(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(int));
  const std::string path = ::testing::TempDir() + "vknorm_forms.param";
  for (const bool is_text : {true, false}) {
    const std::string& contents = is_text ? kBlockText : binary;
    std::ofstream(path, std::ios::binary) << contents;
    const auto from = [&](auto&& source) {
      return outcome_of(
          [&](ncnn::Net& net) { return is_text ? load_param(net, source) : load_param_bin(net, source); });
    };
    EXPECT_EQ(from(path.c_str()), kBlockReport);
    std::FILE* file = std::fopen(path.c_str(), "rb");
    EXPECT_EQ(from(file), kBlockReport);
    std::fclose(file);
    const auto* next = reinterpret_cast<const unsigned char*>(contents.c_str());
    EXPECT_EQ(from(ncnn::DataReaderFromMemory(next)), kBlockReport);
    EXPECT_THAT(from("absent.param"), HasSubstr("cannot open absent.param"));
  }
  std::filesystem::remove(path);
  EXPECT_EQ(outcome_of([&](ncnn::Net& net) {
              EXPECT_EQ(load_param(net, reinterpret_cast<const unsigned char*>(words.data())), binary.size());
              return load_param_mem(net, kBlockText.c_str());
            }),
            kBlockReport);
}

#ifdef _WIN32
// No narrow code page has both of these scripts.
TEST(NcnnLoad, TakesWidePaths) {
  const std::vector<int> words = param_words(kBlock.layers);
  const std::filesystem::path path = std::filesystem::path(::testing::TempDir()) / L"\u6a21\u05d0.param";
  std::ofstream(path, std::ios::binary) << kBlockText;
  EXPECT_EQ(outcome_of([&](ncnn::Net& net) { return load_param(net, path.c_str()); }), kBlockReport);
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(words.data()), std::ssize(words) * 4);
  EXPECT_EQ(outcome_of([&](ncnn::Net& net) { return load_param_bin(net, path.c_str()); }), kBlockReport);
  EXPECT_THAT(
      outcome_of([&](ncnn::Net& net) { return load_param_bin(net, path.c_str(), {.keep_indices = {99}}); }),
      HasSubstr("no blob 99 to keep"));
  std::filesystem::remove(path);
  EXPECT_THAT(outcome_of([&](ncnn::Net& net) { return load_param(net, path.c_str()); }),
              HasSubstr("\xe6\xa8\xa1\xd7\x90.param: No such file"));
}
#endif

TEST(NcnnLoad, TurnsAnyOnePartOff) {
  for (const auto& [name, line] : {std::pair{"Add+", "1 [RMSNorm]+ReLU\n"},
                                   {"+ReLU", "1 Add+[RMSNorm]\n"},
                                   {"+Permute", "1 Permute+Softmax\n"},
                                   {"[RMSNorm]", "left [RMSNorm] to_n: it is turned off\n"},
                                   {"LayerNorm", "left LayerNorm to_c: it is turned off\n"},
                                   {"Softmax", "left Softmax to_f: it is turned off\n"}}) {
    EXPECT_THAT(outcome_with({.disable = {name}}), HasSubstr(line));
  }
  EXPECT_THAT(outcome_with({.disable = {"ExpandDims"}}),
              ::testing::EndsWith("1 Softmax\non the CPU: ExpandDims to_y\n"));
  EXPECT_THAT(outcome_with({.disable = {"ReLU"}}), HasSubstr("1 Add+[RMSNorm]\n"));
  EXPECT_THAT(outcome_with({.disable = {"Relu"}}), HasSubstr("no pattern or layer 'Relu' to disable"));
}

TEST(NcnnLoad, FindsNoOtherNormInAChainThatIsTurnedOff) {
  for (const auto& [name, axes] :
       {std::pair<std::string, std::string>{"[LayerNorm]", "-1"}, {"[InstanceNorm]", "1,2"}}) {
    const Model model = model_of_script("m = mean x " + axes + "; d = sub x m; q = square d; v = mean q " +
                                        axes + "; e = add v 0.1; t = sqrt e; y = div d t");
    TestNet net(model, {.load = LoadOptions{.disable = {name}}});
    EXPECT_EQ(describe_norms(net.net()), "left " + name + " to_y: it is turned off\n");
  }
}

TEST(NcnnLoad, LogsNothingAndMayBeRepeatedWithOtherOptions) {
  ncnn::Net net;
  net.opt = gpu_options();
  EXPECT_EQ(log_of([&] {
              EXPECT_EQ(load_param_mem(net, kBlockText.c_str()), 0);
              EXPECT_EQ(load_param_mem(net, kBlockText.c_str(), {.disable = {"LayerNorm"}}), 0);
            }),
            "");
  EXPECT_THAT(describe_fusions(net), HasSubstr("left LayerNorm to_c: it is turned off"));
}

TEST(NcnnLoad, TurnsOffANormThatWasRegistered) {
  const Sample sample = make_sample({.op = Op::layernorm}, {.shape = {4, 8}});
  const TestNet net(sample.model, {.load = LoadOptions{.disable = {"LayerNorm"}},
                                   .before_registering = [](ncnn::Net& own) { register_layers(own); }});
  const Outcome outcome = net.run({sample.feed});
  EXPECT_TRUE(sample.check(outcome, DType::f32));
  EXPECT_EQ(outcome.dispatches, 0);
}

TEST(NcnnLoad, TakesTheWeightsOfASecondLoadModel) {
  TestNet net(
      model_of_script(
          "n = Normalize x across_pixels=1 shared_scale=1 eps=0.0 scales=1 +1; w = const 4; y = mul n w"),
      {.load = LoadOptions{}});
  for (const float scale : {2.0F, 20.0F}) {
    // ncnn's own layers would leak their pipelines.
    for (ncnn::Layer* layer : net.net().layers()) {
      if (plugin::GpuLayer::from(layer) == nullptr) layer->destroy_pipeline(net.net().opt);
    }
    const std::array<float, 5> weights = {scale, scale, 2, 3, 4};
    ASSERT_EQ(net.net().load_model(reinterpret_cast<const unsigned char*>(weights.data())), sizeof weights);
    const Outcome outcome = net.run({{"x", {.shape = {4}}, {1, 1, 1, 1}}});
    EXPECT_TRUE(is_near(outcome.blobs[0], {scale * scale / 2, scale, 1.5 * scale, 2 * scale}, 1e-6));
    EXPECT_EQ(describe_fusions(net.net()), "1 Normalize+Mul\n");
  }
}

TEST(NcnnLoad, FusesNothingAcrossAKeptBlob) {
  EXPECT_THAT(outcome_with({.keep = {"n"}}), HasSubstr("1 Add+[RMSNorm]\n"));
  EXPECT_THAT(outcome_with({.keep_indices = {2}}), HasSubstr("1 [RMSNorm]+ReLU\n"));
  EXPECT_THAT(outcome_with({.keep = {"e"}}), HasSubstr("left [RMSNorm] to_n: blob e is kept"));
  EXPECT_THAT(outcome_with({.keep = {"typo"}}), HasSubstr("no blob typo to keep"));
  EXPECT_THAT(outcome_with({.keep_indices = {99}}), HasSubstr("no blob 99 to keep"));

  const Model weighted = model_of_script("n = RMSNorm x size=4 eps=0.0 affine=0; w = const 4; y = mul n w");
  const TestNet net(weighted, {.load = LoadOptions{.keep = {"w"}}});
  const Outcome outcome = net.run({{"x", {.shape = {4}}, {2, 2, 2, 2}}, {"w", {.shape = {4}}, {1, 2, 3, 4}}});
  EXPECT_TRUE(is_near(outcome.blobs[0], {1, 2, 3, 4}, 1e-6));
  EXPECT_EQ(net.fused_dispatches(), 1);
}

TEST(NcnnLoad, GivesATuningFileToItsOwnNetAlone) {
  const Model model = model_of_script("y = Softmax x");
  DeviceProfile profile = plugin::profile_of(ncnn::get_gpu_info(), gpu_options());
  profile.tuning = *parse_tuning("max_team_threads=64,max_loads=1,looped_quads=0", {});
  const std::string path = ::testing::TempDir() + "vknorm_load.tuning";
  std::ofstream(path) << tuning_file_text(profile);
  const TestNet tuned(model, {.load = LoadOptions{.tuning_file = path}});
  const TestNet usual(model, {.load = LoadOptions{}});
  EXPECT_EQ(to_string(tuned.backend()->profile().tuning), to_string(profile.tuning));
  EXPECT_NE(to_string(usual.backend()->profile().tuning), to_string(profile.tuning));
  std::filesystem::remove(path);
  EXPECT_THAT(outcome_with({.tuning_file = path}), HasSubstr("it cannot be read"));
}

TEST(NcnnLoad, LeavesAProgramsOwnLayersAndANetOnTheCpuAlone) {
  struct OwnLayer : ncnn::Layer {
    OwnLayer() { support_vulkan = one_blob_only = true; }
  };
  EXPECT_EQ(outcome_of([](ncnn::Net& net) {
              for (const char* type : {"Reduction", "LayerNorm", "Softmax", "ExpandDims"})
                net.register_custom_layer(type, [](void*) -> ncnn::Layer* { return new OwnLayer; });
              return load_param_mem(net, kBlockText.c_str());
            }),
            "1 run of Add+UnaryOp+Mul+ReLU\n"
            "left LayerNorm to_c: it is the program's own layer\nleft Softmax to_f: it is the program's own "
            "layer\n");
  TestNet on_cpu(kBlock, {.opt = cpu_options(), .load = LoadOptions{}});
  EXPECT_EQ(on_cpu.net().layers().size(), kBlock.layers.size() + 2);
}

/// As a binary file, which ncnn itself reads in linear time.
std::string outcome_of_long(const std::string& script) {
  const std::vector<int> words = param_words(model_of_script(script).layers);
  const auto* next = reinterpret_cast<const unsigned char*>(words.data());
  return outcome_of([&](ncnn::Net& net) { return load_param_bin(net, ncnn::DataReaderFromMemory(next)); });
}

TEST(NcnnLoad, TakesDeepAndWideGraphs) {
  const auto repeated = [](int count, const std::string& statements) {
    std::string script;
    for (int index = 0; index < count; ++index) {
      for (const char letter : statements + ";")
        script +=
            letter == '#' || letter == '@' ? std::to_string(index + (letter == '@')) : std::string(1, letter);
    }
    return script;
  };
  EXPECT_EQ(outcome_of_long(repeated(1000, "t# = l2 x# -1; n# = div x# t#; x@ = ReLU n#")),
            "1000 [L2Norm]+ReLU\n");
  EXPECT_EQ(outcome_of_long(repeated(1000, "t# = l2 x -1; n# = div x t#")), "1000 [L2Norm]\n");
  EXPECT_EQ(outcome_of_long(repeated(2000, "x@ = add x# x#")), "400 run of Add+Add+Add+Add+Add\n");
  EXPECT_THAT(outcome_of_long("x0 = sum x 0;" + repeated(100, "p#,q# = Slice x# cuts=1; x@ = Concat q# p#")),
              HasSubstr("100 run of Slice+Concat"));
  EXPECT_THAT(outcome_of_long("w0 = const 8;" + repeated(5000, "w@ = Reshape w# w=8") +
                              "n = RMSNorm x affine=0; y = mul n w5000"),
              ::testing::StartsWith("1 RMSNorm+Mul\n"));
}

// ncnn itself refuses most of these, and loads the rest with cycles, shared tops or nonsense for parameters.
TEST(NcnnLoad, SurvivesDamagedFiles) {
#if NCNN_VALIDATION
  const std::vector<int> whole = param_words(kBlock.layers);
  Dice dice(1);
  int loaded = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::vector<int> words = whole;
    words[3 + dice.below(words.size() - 3)] = static_cast<int>(dice.below(20)) - 2;
    words.resize(words.size() + 4096, -233);
    const auto* next = reinterpret_cast<const unsigned char*>(words.data());
    outcome_of([&](ncnn::Net& net) {
      const int code = load_param_bin(net, ncnn::DataReaderFromMemory(next, words.size() * sizeof(int)));
      loaded += code == 0 ? 1 : 0;
      return code;
    });
  }
  EXPECT_GT(loaded, 100);
#endif
  EXPECT_THAT(outcome_with({}, "7767517\n3 3\nInput x 0 1 x\nSoftmax"), HasSubstr("failed"));
}

}  // namespace
}  // namespace vknorm::test
