// load_param on many spellings, neighbours and near misses, against what stock ncnn computes on the CPU.
#include <cmath>

#include <gmock/gmock.h>
#include <pipelinecache.h>

#include "script.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;

struct Spelling {
  const char* name;
  std::string inputs;  ///< The sizes of x, and then those of r and of s.
  std::string script;  ///< Its results are y and perhaps z.
  std::string report;  ///< What describe_norms says afterwards; up to any "...".
};

const std::string kCentred = "m = mean x -1; d = sub x m; ";
const std::string kVariance = kCentred + "q = square d; v = mean q -1; ";
const std::string kByRoot = "e = add v 0.1; t = sqrt e; y = div d t";
const std::string kMeanSquare = "q = square x; v = mean q -1; ";
const std::string kResponse = "g = l2 x 0,1; m = mean g 2; e = add m 0.1; n = div g e; ";
const std::string kFlatStatistics =
    "f = Reshape x w=-1 h=8; a = mean f 1 keep_axes=0; c = sub f a; q = square c; u = mean q 1 keep_axes=0; ";
const std::string kRms = "n = RMSNorm x size=8 eps=0.1 affine=0; ";
const std::string kUnlike = "left chain to_y: its axes, exponents or factors are not a norm's";

// clang-format off
const std::vector<Spelling> kChains = {
    {"plain", "4x8", kVariance + kByRoot, "1 [LayerNorm]"},
    {"product_and_rsqrt", "4x8", kCentred + "q = mul d d; v = mean q 1; e = add v 0.1; t = rsqrt e; y = mul t d", "1 [LayerNorm]"},
    {"powers", "4x8", kCentred + "a = abs d; q = pow a 2.0; v = mean q -1; e = add v 0.1; t = pow e -0.5; y = mul d t", "1 [LayerNorm]"},
    {"centred_twice", "4x8", kVariance + "e = add v 0.1; t = sqrt e; i = rdiv t 1.0; c = rsub m x; y = mul c i", "1 [LayerNorm]"},
    {"scaled_sums", "4x8", "m = sum x 1 factor=0.125; d = sub x m; a = sumsq d 1; v = div a 8.0; " + kByRoot, "1 [LayerNorm]"},
    {"difference_of_squares", "4x8", kCentred + "q = square x; a = mean q -1; b = square m; c = sub a b; v = max c 0.0; " + kByRoot, "1 [LayerNorm]"},
    {"variance_of_the_centred", "4x8", kCentred + "k = mean d -1; c = sub d k; q = square c; v = mean q -1; " + kByRoot, "1 [LayerNorm]"},
    {"loaded_numbers", "4x8", kCentred + "two = const 1 2; a = abs d; q = pow a two; v = mean q -1; eps = const 1x1 0.1; e = add eps v; "
                              "half = const 1 -0.5; t = pow e half; y = mul d t", "1 [LayerNorm]"},
    {"caffe_powers", "4x8", kCentred + "q = Power d exponent=2.0; v = mean q -1; t = Power v exponent=-0.5 shift=0.1; y = mul d t", "1 [LayerNorm]"},
    {"dropped_axes", "4x8", "m = mean x 1 keep_axes=0; d = sub x m; q = square d; a = mean q 1 keep_axes=0; v = ExpandDims a axes=1; " + kByRoot, "1 [LayerNorm]..."},
    {"keras", "4x8", kVariance + "e = add v 0.1; t = rsqrt e; w = const 8; i = mul t w; a = mul x i; k = mul m i; b = const 1x8; c = sub b k; y = add a c", "1 [LayerNorm]"},
    {"weight_first_and_bessel", "4x8", kCentred + "w = const 8; a = mul w d; q = square d; u = sum q 1; v = div u 7.0; t = sqrt v; e = add t 0.1; y = div a e", "1 [LayerNorm]"},
    {"mean_kept", "4x8", kVariance + "e = add v 0.1; t = sqrt e; y = div x t", "1 [LayerNorm]"},
    {"another_factor", "4x8", kCentred + "v = sumsq d 1; " + kByRoot, "1 [LayerNorm]"},
    {"over_channels", "8x3x5", "m = mean x 0; d = sub x m; q = square d; v = mean q -3; " + kByRoot, "1 [LayerNorm]"},
    {"over_axes_apart", "4x3x2x5", "m = mean x 0,2; d = sub x m; q = square d; v = mean q 0,2; " + kByRoot, "1 [LayerNorm]"},
    {"instances", "8x3x5", "a = mean x 2; m = mean a 1; d = sub x m; q = square d; v = mean q 1,2; " + kByRoot, "1 [InstanceNorm]"},
    {"statistics_of_a_flat_view", "8x3x5", kFlatStatistics + "m = Reshape a w=1 h=1 c=8; v = Reshape u w=1 h=1 c=8; d = sub x m; " + kByRoot, "1 [InstanceNorm]"},
    {"input_read_elsewhere", "4x8", kVariance + kByRoot + "; z = neg x", "1 [LayerNorm]"},
    {"two_of_one_input", "4x8", kVariance + kByRoot + "; a = square x; b = mean a 1; c = add b 0.1; f = rsqrt c; z = mul x f", "1 [LayerNorm]\n1 [RMSNorm]"},
    {"rms", "4x8", kMeanSquare + "e = add v 0.1; t = sqrt e; i = recip t; y = mul x i", "1 [RMSNorm]"},
    {"rms_from_a_length", "4x8", "a = l2 x -1; t = mul a 0.35355339; e = add t 0.1; y = div x e", "1 [RMSNorm]"},
    {"clipped_length", "4x8", "a = abs x; q = pow a 2.0; v = sum q 1; t = pow v 0.5; e = Clip t min=3.0; y = div x e", "1 [L2Norm]"},
    {"floored_squares", "4x8", "v = sumsq x 1; e = max v 9.0; t = rsqrt e; y = mul x t", "1 [L2Norm]"},
    {"softmax", "4x8", "e = UnaryOp x op=exp; s = sum e 1; y = div e s", "1 [Softmax]"},
    {"softmax_below_its_peak", "8x3x5", "m = Reduction x op=max all=0 axes=0 keep_axes=1 new_axes=1; d = sub x m; e = Exp d; s = sum e 0; i = recip s; y = mul i e", "1 [Softmax]"},
    {"log_of_a_scaled_softmax", "4x8", "a = mul x 8.0; m = Reduction a op=max all=0 axes=1 keep_axes=1 new_axes=1; d = sub a m; e = UnaryOp d op=exp; s = sum e -1; p = div e s; "
                                       "y = UnaryOp p op=log", "1 Mul+[Softmax]+UnaryOp"},
    {"response", "3x5x8", kResponse + "a = mul x n; w = const 1x1x8; c = mul w a; b = const 1x1x8; f = add c b; y = add f x", "1 [GRN]"},
    {"response_without_eps", "3x5x8", "g = l2 x 0,1; m = mean g -1; n = div g m; a = mul x n; y = add a x", "1 [GRN]"},
    {"response_factored", "8x3x5", "g = l2 x 1,2; m = mean g 0; e = add m 0.1; n = div g e; w = const 8; a = mul n w; c = add a 1.0; f = mul x c; "
                                   "b = const 8x1x1; y = add f b", "1 [GRN]+Add"},
};

const std::vector<Spelling> kNearMisses = {
    {"axes_differ", "8x8", "m = mean x 0; d = sub x m; q = square d; v = mean q 1; " + kByRoot, "1 BinaryOp+[RMSNorm]"},
    {"mean_of_other_axes", "8x8", kVariance + "e = add v 0.1; t = sqrt e; k = mean x 0; c = sub x k; y = div c t", kUnlike},
    {"fourth_power", "4x8", "a = square x; q = square a; v = mean q -1; e = add v 0.1; t = sqrt e; y = div x t", kUnlike},
    {"absolute_values", "4x8", "q = abs x; v = mean q -1; e = add v 0.1; t = sqrt e; y = div x t", kUnlike},
    {"cube_root", "4x8", kMeanSquare + "e = add v 0.1; t = pow e 0.33; y = div x t", kUnlike},
    {"no_root", "4x8", kMeanSquare + "e = add v 0.1; y = div x e", kUnlike},
    {"two_eps", "4x8", kMeanSquare + "e = add v 0.1; t = sqrt e; u = add t 0.1; y = div x u", kUnlike},
    {"negative_eps", "4x8", kMeanSquare + "e = sub v 0.01; t = sqrt e; y = div x t", kUnlike},
    {"uncentred_divisor", "4x8", kCentred + kMeanSquare + kByRoot, kUnlike},
    {"times_the_root", "4x8", kMeanSquare + "t = sqrt v; y = mul x t", ""},
    {"ceiling", "4x8", "t = l2 x 1; e = Clip t min=0.1 max=3.0; y = div x e", ""},
    {"magnitude_divided", "4x8", "q = square x; a = sqrt q; t = l2 x 1; y = div a t", ""},
    {"another_blob_divided", "4x8 4x8", kMeanSquare + "t = sqrt v; y = div r t", ""},
    {"peak_of_another_axis", "8x8", "m = Reduction x op=max all=0 axes=0 keep_axes=1 new_axes=1; d = sub x m; e = UnaryOp d op=exp; s = sum e 1; y = div e s", "1 BinaryOp+[Softmax]"},
    {"sum_of_another_exponential", "4x8", "e = UnaryOp x op=exp; f = Exp x scale=2.0; s = sum f 1; y = div e s", "1 Exp on the GPU"},
    {"response_without_x", "3x5x8", kResponse + "y = mul x n", kUnlike},
    {"twice_the_mean", "4x8", "m = mean x -1 factor=2.0; d = sub x m; q = square d; v = mean q -1; " + kByRoot, "1 BinaryOp+[RMSNorm]"},
    {"mean_read_elsewhere", "4x8", kVariance + kByRoot + "; z = neg m", "1 BinaryOp+[RMSNorm]"},
    {"root_read_elsewhere", "4x8", kMeanSquare + "t = sqrt v; y = div x t; z = neg t", "left [RMSNorm] to_y: blob t_1 is kept, or has another reader"},

    // Only the loaded values or the blobs show these.
    {"sum_of_another_count", "4x8", "m = sum x 1 factor=0.1; d = sub x m; q = square d; v = mean q 1; " + kByRoot, "1 ncnn's layers, not [LayerNorm]: with its constants..."},
    {"loaded_exponent", "4x8", "a = abs x; p = const 1 3; q = pow a p; v = mean q 1; t = sqrt v; y = div x t", "1 ncnn's layers, not [RMSNorm]..."},
    {"axes_alike_in_another_rank", "4x3x8", "m = mean x 1; d = sub x m; q = square d; v = mean q -1; " + kByRoot, "1 ..."},
    {"flat_view_cuts_an_axis", "4x6x8", kFlatStatistics + "m = Reshape a w=8 h=1 c=1; v = Reshape u w=8 h=1 c=1; d = sub x m; " + kByRoot, "1 ncnn's layers, not [InstanceNorm]..."},
    {"flat_statistics_misplaced", "8x3x8", kFlatStatistics + "m = Reshape a w=8 h=1 c=1; v = Reshape u w=8 h=1 c=1; d = sub x m; " + kByRoot, "1 ncnn's layers, not [InstanceNorm]..."},
    {"statistic_meets_other_axis", "8x8", "q = square x; v = mean q 0 keep_axes=0; t = sqrt v; y = div x t", "1 ncnn's layers, not [RMSNorm]..."},
};

const std::vector<Spelling> kTakeovers = {
    {"normalize_channels", "8x3x5", "y = Normalize x eps=9.0 scales=8 +8", "1 Normalize"},
    {"normalize_each_channel", "8x3x5", "y = Normalize x across_pixels=1 across_channels=0 shared_scale=1 eps=4.5 scales=1 eps_mode=1 +1", "1 Normalize"},
    // Older releases know nothing of a fourth dimension.
    {"normalize_all", kHasBatches ? "6x2x3x5" : "6x6x5", "y = Normalize x across_pixels=1 eps=400.0 scales=6 eps_mode=2 +6", "1 Normalize"},
    {"normalize_matrix", "4x8", "y = Normalize x across_pixels=1 across_channels=0 scales=1 +1", "1 Normalize"},
    {"normalize_each_element", "8", "y = Normalize x eps=0.5 scales=1 +1", "1 Normalize"},
    {"normalize_nothing", "3x3x5", "y = Normalize x across_channels=0 scales=3 feature_mask=16 +3", "left Normalize to_y: it runs on the CPU"},
    {"softmax_channels", "8x3x5", "y = Softmax x", "1 Softmax"},
    {"softmax_middle", "8x3x5", "y = Softmax x axis=-2 new_axes=1", "1 Softmax"},
    {"mvn_each_channel", "8x3x5", "y = MVN x variance=1 eps=0.1", "1 MVN"},
    {"mvn_matrix", "4x8", "y = MVN x variance=1 across_channels=1", "1 MVN"},
    {"mvn_mean", "4x8", "y = MVN x", "left MVN to_y: it only removes the mean"},
};

const std::vector<Spelling> kNeighbours = {
    {"layer_scale", "4x8 4x8", "g = const 8; h = Reshape g w=8 h=1; a = mul h x; b = add r a; y = LayerNorm b size=8 +16; z = neg b", "1 Mul+Add+Split+LayerNorm"},
    {"gate_and_modulation", "4x8 4x8 8", "g = ExpandDims s axes=0; a = mul x g; b = add a r; n = LayerNorm b size=8 affine=0; "
                                         "h = Reshape s w=8 h=1; i = add h 1.0; c = mul n i; y = add c s; z = neg b", "1 Mul+Add+Split+LayerNorm+Mul+Add..."},
    {"time_embedding", "8x3x5 8", "t = Reshape r w=1 h=1 c=8; a = add t x; n = GroupNorm a groups=2 channels=8 +16; y = Swish n", "1 Reshape+Add+GroupNorm+Swish"},
    {"adain", "8x3x5 8x1x1 8x3x5", "n = InstanceNorm x channels=8 affine=0; a = mul r n; b = sub a 0.5; c = ReLU b slope=0.2; y = add s c", "1 InstanceNorm+Mul+Add+ReLU+Add"},
    {"three_factors", "8x3x5", "n = Normalize x shared_scale=1 scales=1 eps_mode=1 +1; a = mul n 1e-3; b = div a 1e-4; w = const 8x1x1; c = mul b w; y = GELU c", "1 Normalize+Mul+Mul+Mul+GELU"},
    {"factor_after_weights", "4x8", "n = LayerNorm x size=8 +16; k = const 1 4; y = div n k", "1 LayerNorm+Mul"},
    {"weights_plus_one", "4x8", kRms + "w = const 8; a = add w 1.0; y = mul n a", "1 RMSNorm+Mul"},
    {"vector_meets_rows", "8x8", kRms + "w = const 8; y = mul n w", "1 RMSNorm+Mul"},
    {"caffe_scale", "8x3x5 8x3x5", "a = Eltwise x r op=sum; n = MVN a variance=1; y = Scale n channels=8 bias=1 +16", "1 Add+MVN+Scale"},
    {"masked_softmax", "4x3x8 1x3x8", "a = div x 0.5; b = add a r; y = Softmax b axis=2 new_axes=1", "1 Mul+Add+Softmax"},
    {"rotary_halves", "12x32 12x4 12x4", "a = Reshape x w=8 h=4 c=-1; n = RMSNorm a size=8 +8; b = Permute n order=2; y = RotaryEmbed b r s", "1 Reshape+RMSNorm+Permute+RotaryEmbed"},
    {"rotary_whole_table", "3x2x8 1x5x8 1x5x8", "a = Permute x order=2; n = RMSNorm a size=8 +8; y = RotaryEmbed n r s", "1 Permute+RMSNorm+RotaryEmbed"},
    {"rotary_interleaved", "2x4x8 4x8 4x8", kRms + "y = RotaryEmbed n r s interleaved=1", "1 RMSNorm+RotaryEmbed"},
    {"tokens_of_an_image", "8x3x4", "a = Permute x order=3; b = Reshape a sizes=\"0w,-1\"; n = LayerNorm b size=8 +16; c = Reshape n w=8 h=4 c=3; y = Permute c order=4",
     "1 Permute+Reshape+LayerNorm+Reshape+Permute"},
    {"groups_as_instances", "8x3x5", "a = Reshape x w=-1 h=1 c=2; n = InstanceNorm a channels=2 affine=0; b = Reshape n w=5 h=3 c=8; w = const 8; y = mul b w",
     "1 Reshape+InstanceNorm+Reshape+Mul"},
    {"own_sum_added", "4x8 4x8", "a = add x r; n = RMSNorm a size=8 affine=0; y = add n a", "1 Add+Split+RMSNorm+Add"},
    {"two_branches", "4x8 4x8 8", "a = Swish x; b = GELU r fast=1; c = mul a b; n = RMSNorm c size=8 +8; g = ReLU s; h = mul g 0.5; y = mul n h",
     "1 Swish+Mul+RMSNorm+Mul"},
    {"steps_in_any_order", "8x3x5 8", "a = add x r; b = mul a 2.0; c = add b 1.0; n = GroupNorm c groups=2 channels=8 +16; d = ReLU n; e = mul d r; f = Swish e; y = Scale f channels=8 +8",
     "1 Add+Mul+Add+GroupNorm+ReLU+Mul+Swish+Scale"},
    {"blob_subtracted", "4x8 4x8", kRms + "y = sub n r", "1 RMSNorm+BinaryOp"},
    {"number_divided", "4x8", "n = Softmax x axis=1 new_axes=1; y = rdiv n 2.0", "1 Softmax+BinaryOp"},
    {"repeated_heads", "4x3x8", kRms + "a = ExpandDims n axes=1; y = Tile a repeats=1,2,1,1", "1 RMSNorm+Reshape+Tile..."},
    {"part_of_the_input", "4x16", "a = Crop x starts=4 ends=12 axes=1; y = RMSNorm a size=8 +8", "1 Crop+RMSNorm"},
    {"steps_after_softmax", "4x3x8 1x3x8", "n = Softmax x axis=2 new_axes=1; a = mul n r; y = add a 0.5", "1 Softmax+Mul+Add"},

    // One step gives way, and the others stay.
    {"both_broadcast", "8x1x5 1x3x5", "a = add x r; n = GroupNorm a groups=2 channels=8 +16; y = Swish n", "1 GroupNorm+Swish, not Add+GroupNorm+Swish..."},
    {"factor_is_larger", "1x8 1x8 4x8", "a = add x r; n = RMSNorm a size=8 affine=0; y = mul n s", "1 Add+RMSNorm, not Add+RMSNorm+Mul..."},
    {"eltwise_does_not_broadcast", "8 1x8", "a = Eltwise x r op=sum; y = Softmax a", "1 Softmax, not Add+Softmax..."},
    {"rotary_across_rows", "2x8x8 8x4 8x4", kRms + "a = Permute n order=1; y = RotaryEmbed a r s", "1 RMSNorm+Permute, not RMSNorm+Permute+RotaryEmbed..."},

    // These are no steps of a call.
    {"part_of_the_result", "4x8", kRms + "y = Crop n starts=0 ends=4 axes=1", ""},
    {"sums_crossed", "4x8 4x8 4x8", "a = add x r; b = add s 1.0; n = RMSNorm a size=8 affine=0; m = RMSNorm b size=8 affine=0; y = add n b; z = add m a",
     "1 Add+Split+RMSNorm+Add\n1 RMSNorm+Add, not Add+Split+RMSNorm+Add..."},
};
// clang-format on

class NcnnRecognition : public ::testing::TestWithParam<Spelling> {
 protected:
  static void SetUpTestSuite() { pipelines = new ncnn::PipelineCache(ncnn::get_gpu_device()); }
  static void TearDownTestSuite() { delete pipelines; }

  static NetSetup loading(DType type = DType::f32) {
    NetSetup setup = {.opt = gpu_options(type), .load = LoadOptions{.probe = false}};
    setup.opt.pipeline_cache = pipelines;
    return setup;
  }

  static void expect_stock_result(const Spelling& spelling, TestNet& net, const std::vector<Feed>& feeds,
                                  double tolerance = 2e-5) {
    std::vector outputs = {"y"};
    if (spelling.script.find("z =") != std::string::npos) outputs.push_back("z");
    const Outcome expected = stock_outcome(model_of_script(spelling.script), feeds, outputs);
    const Outcome got = net.run(feeds, outputs);
    ASSERT_EQ(expected.code, 0);
    ASSERT_EQ(got.code, 0);
    EXPECT_EQ(got.shapes, expected.shapes);
    for (size_t index = 0; index < outputs.size(); ++index)
      EXPECT_TRUE(is_near(got.blobs[index], expected.blobs[index], tolerance)) << outputs[index];

    // A chain moves to the GPU even where ncnn has its Reductions on the CPU.
    if (spelling.report.find('[') == std::string::npos && needs_later_release(spelling.script)) return;
    const std::string report = describe_norms(net.net());
    const size_t end = spelling.report.find("...");
    EXPECT_EQ(report.substr(0, end == std::string::npos ? report.size() - 1 : end),
              spelling.report.substr(0, end))
        << report;
    const std::vector<FusionReport> fusions = report_fusions(net.net()).fusions;
    EXPECT_GE(got.dispatches,
              std::ranges::count_if(fusions, [](const auto& fusion) { return !fusion.ran_as.empty(); }));
  }

  static const Spelling& named(const std::vector<Spelling>& table, std::string_view name) {
    return *std::ranges::find(table, name, &Spelling::name);
  }

  static inline ncnn::PipelineCache* pipelines = nullptr;
};

const auto kSpellingName = [](const auto& test) { return test.param.name; };
INSTANTIATE_TEST_SUITE_P(Chain, NcnnRecognition, ::testing::ValuesIn(kChains), kSpellingName);
INSTANTIATE_TEST_SUITE_P(NearMiss, NcnnRecognition, ::testing::ValuesIn(kNearMisses), kSpellingName);
INSTANTIATE_TEST_SUITE_P(Takeover, NcnnRecognition, ::testing::ValuesIn(kTakeovers), kSpellingName);
INSTANTIATE_TEST_SUITE_P(Neighbour, NcnnRecognition, ::testing::ValuesIn(kNeighbours), kSpellingName);

TEST_P(NcnnRecognition, GivesTheStockResultAndSaysHow) {
  TestNet net(model_of_script(GetParam().script), loading());
  expect_stock_result(GetParam(), net, noise_of_sizes(GetParam().inputs));
}

class NcnnLoadedNets : public NcnnRecognition {};

TEST_F(NcnnLoadedNets, FollowShapesAndBatchesThatChange) {
  const Spelling& rotary = named(kNeighbours, "rotary_halves");
  TestNet attention(model_of_script(rotary.script), loading());
  for (const char* inputs : {"12x32 12x4 12x4", "1x32 1x4 1x4", "12x32 12x4 12x4"})
    expect_stock_result(rotary, attention, noise_of_sizes(inputs));

  Spelling sums = named(kChains, "scaled_sums");
  TestNet net(model_of_script(sums.script), loading());
  expect_stock_result(sums, net, noise_of_sizes("4x8"));
  sums.report = "1 ncnn's layers, not [LayerNorm]...";
  expect_stock_result(sums, net, noise_of_sizes("4x9"));

  if (!kHasBatches) return;
  for (const Spelling* spelling :
       {&named(kNeighbours, "gate_and_modulation"), &named(kChains, "input_read_elsewhere")}) {
    TestNet batched(model_of_script(spelling->script), loading());
    expect_stock_result(*spelling, batched, noise_of_sizes(spelling->inputs, 3));
  }
}

// ncnn's own pow takes no negative base, so the right result comes from another spelling.
TEST_F(NcnnLoadedNets, SquareNegativeValuesWithPow) {
  TestNet net(model_of_script(kCentred + "q = pow d 2.0; v = mean q -1; " + kByRoot), loading());
  expect_stock_result(named(kChains, "plain"), net, noise_of_sizes("4x8"));
}

// Stock ncnn gives zeros for the first four of these, and NaN for the last.
TEST_F(NcnnLoadedNets, TakeValuesWhoseSquaresLeaveFp16) {
  const auto check = [](const Spelling& spelling, const auto& change) {
    std::vector<Feed> feeds = noise_of_sizes(spelling.inputs);
    for (size_t index = 0; double& value : feeds[0].values) value = change(value, index++);
    TestNet net(model_of_script(spelling.script), loading(DType::f16));
    expect_stock_result(spelling, net, feeds, 1e-3);
  };
  check(named(kChains, "over_channels"), [](double value, size_t index) { return index < 15 ? 400 : value; });
  check({"", "8x64x64",
         "m = mean x 1,2; d = sub x m; q = square d; u = sum q 1,2; v = div u 4095.0; " + kByRoot,
         "1 [InstanceNorm]"},
        [](double value, size_t) { return value * 4; });
  check(named(kChains, "instances"), [](double value, size_t) { return value * 256; });
  check({"", "512", "y = Normalize x across_pixels=1 shared_scale=1 eps=1e-12 scales=1 eps_mode=1 +1",
         "1 Normalize"},
        [](double value, size_t) { return value * 16; });
  check({"", "8x3x5", "y = Normalize x shared_scale=1 eps=1e-12 scales=1 eps_mode=1 +1", "1 Normalize"},
        [](double value, size_t index) { return index % 15 == 0 ? 0 : value; });
}

TEST_F(NcnnLoadedNets, RoundOnceIn16Bits) {
  for (const char* name : {"rotary_halves", "tokens_of_an_image", "adain", "masked_softmax"}) {
    const Spelling& spelling = named(kNeighbours, name);
    TestNet net(model_of_script(spelling.script), loading(DType::f16));
    expect_stock_result(spelling, net, noise_of_sizes(spelling.inputs), 5e-4);
  }
}

TEST_F(NcnnLoadedNets, WithHintsCompileAChainAsTheyLoad) {
  const Spelling hinted = {
      "", "4x8",
      "a = Padding x hints=2,8,4,1; k = const 1 0.5; t = l2 a 1; e = add t k; n = div a e; y = add n 2.0",
      "1 [L2Norm]+Add"};
  NetSetup setup = loading();
  setup.narrowing = conformance::Narrowing{};
  TestNet net(model_of_script(hinted.script), setup);
  EXPECT_EQ(layer_kernels(*net.backend()).size(), 1);
  expect_stock_result(hinted, net, noise_of_sizes(hinted.inputs));
  EXPECT_EQ(layer_kernels(*net.backend()).size(), 1);
}

TEST_F(NcnnLoadedNets, KeepConstantsInFp32) {
  const Spelling cancelling = {"", "4x8", kRms + "a = const 1 3000.7; b = add n a; y = sub b 3000.0",
                               "1 RMSNorm+Add+Add"};
  TestNet net(model_of_script(cancelling.script), loading(DType::f16));
  expect_stock_result(cancelling, net, noise_of_sizes(cancelling.inputs), 1e-3);
}

TEST_F(NcnnLoadedNets, KeepUnitAxesOnTheGpu) {
  for (const auto& [sizes, there, back] : {std::tuple{"8", "1,2", "axes=-1,1"},
                                           {"8x6", "0", "c=1"},
                                           {"8x3", "-2", "h=1"},
                                           {"3x2x5", "0", "axes=0,1"}}) {
    const Spelling spelling = {
        "", sizes,
        std::string("a = Padding x; b = ExpandDims a axes=") + there + "; z = neg b; y = Squeeze b " + back,
        "2 ExpandDims or Squeeze on the GPU"};
    for (const DType type : {DType::f32, DType::f16}) {
      TestNet net(model_of_script(spelling.script), loading(type));
      expect_stock_result(spelling, net, noise_of_sizes(sizes, kHasBatches && type == DType::f32 ? 2 : 1), 0);
      EXPECT_THAT(net.net().layers(),
                  ::testing::Each(::testing::AnyOf(::testing::Field(&ncnn::Layer::support_vulkan, true),
                                                   ::testing::Field(&ncnn::Layer::type, ""))));
    }
  }
  TestNet beside_cpu(model_of_script("a = ExpandDims x axes=0; y = MVN a"), loading(DType::f16));
  EXPECT_THAT(report_fusions(beside_cpu.net()).moved_to_gpu, ::testing::IsEmpty());
}

}  // namespace
}  // namespace vknorm::test
