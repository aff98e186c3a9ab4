// Runs of light layers without a norm, and statistics in fp32, against stock ncnn on the CPU.
#include <cmath>

#include "runs_fixture.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

/// In each, a lies between 0.2 and 0.9, b between -3 and 3, c is another blob like a, and d exceeds 1.
std::vector<std::string> elementwise_layers() {
  std::vector<std::string> layers = {"AbsVal b",
                                     "BatchNorm b channels=8 eps=0.1 +32",
                                     "Bias b channels=8 +8",
                                     "BNLL b",
                                     "CELU b alpha=0.7",
                                     "Clip b min=-0.5 max=1.5",
                                     "Dropout b scale=0.3",
                                     "Eltwise b c op=product",
                                     "Eltwise b c op=sum factors=0.5,-2.0",
                                     "Eltwise b c op=max",
                                     "ELU b",
                                     "Erf b",
                                     "Exp b scale=0.5 shift=0.25",
                                     "Exp b base=3.0",
                                     "GELU b",
                                     "GELU b fast=1",
                                     "HardSigmoid b alpha=0.4",
                                     "HardSwish b alpha=0.4 beta=0.3",
                                     "Log a scale=2.0 shift=0.5",
                                     "Log a base=3.0",
                                     "Mish b",
                                     "Power b exponent=5.0 scale=0.5 shift=0.25",
                                     "Power a exponent=-1.5",
                                     "PReLU b slopes=1 +1",
                                     "PReLU b slopes=8 +8",
                                     "ReLU b",
                                     "ReLU b slope=0.1",
                                     "Scale b channels=8 bias=1 +16",
                                     "SELU b",
                                     "Shrink b bias=0.2 threshold=0.7",
                                     "Sigmoid b",
                                     "Softplus b",
                                     "Swish b",
                                     "TanH b",
                                     "Threshold b threshold=0.3"};
  // Older releases have fewer operations.
  const int binary_ops = kHasBatches ? 19 : 12;
  const int unary_ops = kHasBatches ? 28 : 20;
  for (int op = 0; op < binary_ops; ++op) {
    layers.push_back(concat("BinaryOp a c op=", op));
    layers.push_back(concat("BinaryOp a with_scalar=1 scalar=0.37 op=", op));
  }
  constexpr int kAreaCosine = 25;
  for (int op = 0; op < unary_ops; ++op) {
    const bool needs_fraction = op == 5 || op == 6 || op == 8 || (op >= 11 && op <= 17) || op > kAreaCosine;
    layers.push_back(concat("UnaryOp ", op == kAreaCosine ? "d" : (needs_fraction ? "a" : "b"), " op=", op));
  }
  return layers;
}

TEST_F(NcnnRuns, TakeEveryElementwiseLayer) {
  std::vector<Feed> feeds = noise_of_sizes("8x3x5 8x3x5");
  for (Feed& feed : feeds) {
    for (double& value : feed.values) value = 0.55 + 0.35 * std::sin(37 * value + feed.name[0]);
  }
  for (const std::string& layer : elementwise_layers()) {
    SCOPED_TRACE(layer);
    std::string script = "a = abs x";
    const char input = layer[layer.find(' ') + 1];
    if (input == 'b') script = "t = sub x 0.55; b = mul t 8.5";
    if (input == 'd') script = "d = add x 1.0";
    const bool is_binary = layer.find(" c ") != std::string::npos;
    script += concat(is_binary ? "; c = abs r" : "", "; u = ", layer, "; y = mul u 0.5");
    TestNet net(model_of_script(script), loading());
    // Vulkan allows its trigonometric functions larger errors.
    const bool is_rough =
        layer.starts_with("UnaryOp") || layer.ends_with("op=10") || layer.ends_with("op=11");
    const uint64_t dispatches = expect_stock_result(
        script, net, {feeds.begin(), feeds.begin() + (is_binary ? 2 : 1)}, is_rough ? 5e-4 : 2e-5);
    // A layer whose result jumps starts a run of its own.
    const Report report = report_fusions(net.net());
    ASSERT_THAT(report.runs, SizeIs(dispatches));
    EXPECT_THAT(report.runs.back().ran_as, ::testing::EndsWith("+Mul"));
    EXPECT_EQ(report.runs.back().ran_as, report.runs.back().pattern);
    EXPECT_THAT(report.on_cpu, IsEmpty());
  }
}

struct RunCase {
  const char* inputs;
  const char* script;
  const char* pattern;
  uint64_t dispatches = 1;
};

// clang-format off
const std::vector<RunCase> kRunCases = {
    {"4x8 4x8", "a = Swish x; y = mul a r", "Swish+Mul"},
    {"4x8", "a = mul x 1.702; b = Sigmoid a; y = mul x b", "Mul+Sigmoid+Mul"},
    {"8x3x5 8x3x5", "w = const 8x1x1; a = mul x w; b = add a r; y = ReLU b", "Mul+Add+ReLU"},
    {"8x3x5 8", "g = Sigmoid r; y = mul x g", "Sigmoid+Mul"},
    {"4x8", "m = const 1 0.25; a = rsub m 1.0; y = mul x a", "BinaryOp+Mul"},
    {"12x32", "a = Reshape x w=8 h=4 c=-1; y = Permute a order=2", "Reshape+Permute"},
    {"16x8 4x4x6", "a = Reshape x r sizes=\"0w,1h,1c\"; y = Permute a order=4", "Reshape+Permute"},
    {"4x2x3x5", "a = Permute x order=17; b = Flatten a; y = Noop b", "Permute+Reshape+Reshape"},
    {"8x3x5", "a = Reshape x w=15 h=8; b = Dropout a; y = Reshape b w=3 h=5 c=8", "Reshape+Reshape+Reshape", 0},
    {"4x3x8", "a = Reshape x w=8 h=3 d=1 c=4; b = Tile a repeats=1,2,1,1; y = Reshape b w=8 h=3 c=8", "Reshape+Tile+Reshape"},
    {"4x6", "a = Tile x axis=1 copies=3; y = neg a", "Tile+UnaryOp"},
    {"6", "a = Tile x repeats=4,2; y = neg a", "Tile+UnaryOp"},
    {"4x16", "a,b = Slice x lengths=-233,-233 axis=1; c = GELU b fast=1; y = mul a c", "Slice+GELU+Mul"},
    {"16x3x5", "a,b = Slice x cuts=8; y = mul a b", "Slice+Mul"},
    {"8x7x5", "a = Crop x starts=1,-4 ends=-1,-233 axes=1,2; y = TanH a", "Crop+TanH"},
    {"8x3x6", "a = neg x; b = GLU a axis=2; y = neg b", "UnaryOp+GLU+UnaryOp"},
    {"8x3x5 4x3x5", "a = Swish x; y = Concat a r", "Swish+Concat", 2},
    {"3x5 3x2 3x5", "a = neg x; b = mul s 2.0; y = Concat a r b axis=1", "UnaryOp+Mul+Concat", 3},
    {"4x8", "c = const 1x8; a = neg x; y = Concat c a", "UnaryOp+Concat", 2},
    {"4x7x8", "a,b = Slice x cuts=3 axis=1; y = Concat b a axis=1", "Slice+Concat", 2},
    {"8x3x5 8x3x5 8x3x5", "a = Eltwise x r s op=sum factors=0.5,-2.0,1.0; y = ReLU a", "Eltwise+ReLU"},
    {"4x8 4x8 4x8", "a = neg x; b = Swish s; c = Eltwise r a b x op=max; y = Eltwise c r s", "UnaryOp+Swish+Eltwise+Eltwise"},
    {"4x8 4x4 4x4", "a = neg x; y = RotaryEmbed a r s interleaved=1", "UnaryOp+RotaryEmbed"},
    {"12x32 12x4 12x4", "a = Reshape x w=8 h=4 c=-1; b = Permute a order=2; c = RotaryEmbed b r s; y = Noop c",
     "Reshape+Permute+RotaryEmbed+Reshape"},
};
// clang-format on

TEST_F(NcnnRuns, AreOneCallForEachPartOfTheirResult) {
  for (const auto& [inputs, script, pattern, dispatches] : kRunCases) {
    for (const DType type : {DType::f32, DType::f16}) {
      SCOPED_TRACE(concat(script, " in ", to_string(type)));
      TestNet net(model_of_script(script), loading(type));
      const uint64_t recorded =
          expect_stock_result(script, net, noise_of_sizes(inputs), type == DType::f32 ? 2e-5 : 1e-3);
      if (needs_later_release(script)) continue;
      EXPECT_EQ(recorded, dispatches);
      EXPECT_THAT(describe_fusions(net.net()), HasSubstr(concat("1 run of ", pattern, "\n")));
    }
  }
}

// Packed and unpacked blobs of each rank, with each fill, after each kind of kernel.
TEST_F(NcnnRuns, FillTheBordersOfAPaddingInTheSameDispatch) {
  struct Padded {
    const char* inputs;
    const char* layer;
    const char* widths;
  };
  const std::vector<Padded> cases = {
      {"8x7x6", "InstanceNorm x channels=8 +16", "top=1 bottom=1 left=1 right=1"},
      {"8x8x8", "GroupNorm x groups=1 channels=8 +16", "top=3 bottom=3 left=2 right=4"},
      {"12x5x7", "GroupNorm x groups=2 channels=12 +24", "bottom=1 right=1"},
      {"3x9x8", "InstanceNorm x channels=3 +6", "top=2 left=4"},
      {"5x4x8", "Permute x order=4", "top=1 bottom=2 left=1"},
      {"8x9", "Swish x", "left=3 right=2"},
      {"6x7", "LayerNorm x size=7 +14", "top=2 bottom=1 right=2"},
      {"12", "Swish x", "left=4 right=4"}};
  for (size_t turn = 0; const auto& [inputs, layer, widths] : cases) {
    for (const char* fill : {"fill=constant value=0.75", "fill=replicate", "fill=reflect"}) {
      const std::string script = concat("a = ", layer, "; y = Padding a ", widths, " ", fill);
      const DType type = turn++ % 2 == 0 ? DType::f32 : DType::f16;
      SCOPED_TRACE(concat(script, " in ", to_string(type)));
      TestNet net(model_of_script(script), loading(type));
      EXPECT_EQ(expect_stock_result(script, net, noise_of_sizes(inputs), type == DType::f32 ? 2e-5 : 1e-3),
                1);
      EXPECT_THAT(describe_fusions(net.net()), ::testing::MatchesRegex("1 [A-Za-z ]+.Padding\n"));
    }
  }
}

TEST_F(NcnnRuns, FillTheBordersOfLargeImagesAndOfSizesThatChange) {
  const std::string script =
      "a = GroupNorm x groups=1 channels=8 +16; b = ReLU a; y = Padding b top=1 bottom=1 left=1 right=1 "
      "fill=reflect";
  TestNet net(model_of_script(script), loading());
  for (const char* inputs : {"8x90x75", "8x75x90", "8x75x90", "8x75x90", "8x4x4"}) {
    expect_stock_result(script, net, noise_of_sizes(inputs));
    EXPECT_EQ(describe_fusions(net.net()), "1 GroupNorm+ReLU+Padding\n") << inputs;
  }
  // Here a pixel goes into both borders.
  expect_stock_result(script, net, noise_of_sizes("8x3x3"));
  EXPECT_THAT(describe_fusions(net.net()),
              HasSubstr("1 GroupNorm+ReLU, not GroupNorm+ReLU+Padding: a call cannot"));
}

// A Padding of nothing stands in for a heavy layer.
TEST_F(NcnnRuns, ReadTheirPartsOfASliceFromItsInput) {
  const std::string script =
      "a,b,c = Slice x lengths=-233,-233,-233; n = InstanceNorm a channels=4 +8; f = Padding n; g = ReLU b; "
      "h = "
      "Padding g; m = mul f c; y = add m h";
  TestNet net(model_of_script(script), loading());
  // One for each reader, and none for a part.
  EXPECT_EQ(expect_stock_result(script, net, noise_of_sizes("12x3x5")), 3);
  // The program may ask for the other parts next, so they are written too.
  const std::vector<Feed> feeds = noise_of_sizes("12x3x5");
  const Outcome parts = net.run(feeds, {"g", "c", "a"});
  EXPECT_EQ(parts.blobs, stock_outcome(model_of_script(script), feeds, {"g", "c", "a"}).blobs);
  EXPECT_EQ(parts.dispatches, 3);
}

TEST_F(NcnnRuns, ReadAPartOfASliceWhoseInputIsStillToBeComputed) {
  for (const char* script :
       {"p,q = Slice x cuts=4; a,b = Slice p cuts=4 axis=2; c = TanH b; d = Padding c; m = mul a d; e = "
        "Padding q; "
        "y = Concat m e axis=2",
        "a = Swish x; b = Slice a lengths=2 axis=1; c = UnaryOp b op=20; y = mul c 2.0"}) {
    SCOPED_TRACE(script);
    expect_stock_result(script, TestNet(model_of_script(script), loading()), noise_of_sizes("8x4x8"));
  }
}

TEST_F(NcnnRuns, ShiftAnImageIntoNewMemory) {
  const std::string script = "a = Crop x starts=0 ends=-1 axes=1; y = Padding a top=1";
  EXPECT_EQ(expect_stock_result(script, TestNet(model_of_script(script), loading()), noise_of_sizes("8x6x8")),
            1);
}

TEST_F(NcnnRuns, LeaveRightBlobsBehindAResultThatEndsOnTheHost) {
  for (const char* script : {"a,b = Slice x cuts=4; c = ReLU a; y = Squeeze c; z = ReLU b",
                             "b = square x; m = mean b 1; c = rsqrt m; y = Squeeze c; z = TanH b"}) {
    const std::vector<Feed> feeds = noise_of_sizes("8x3x5");
    const Outcome got = TestNet(model_of_script(script), loading(DType::f16)).run(feeds, {"y", "z"});
    EXPECT_TRUE(is_near(got.blobs[1], stock_outcome(model_of_script(script), feeds, {"z"}).blobs[0], 2e-3))
        << script;
  }
}

TEST_F(NcnnRuns, GoOnPastASplitWhoseOtherCopyOnlyLendsItsSizes) {
  const std::string script =
      "n = LayerNorm x size=8 +16; f = Reshape n sizes=\"0w,-1\"; g = Padding f; h = Reshape g n "
      "sizes=\"0w,1h,1c\"; y "
      "= "
      "Swish h";
  TestNet net(model_of_script(script), loading());
  const std::vector<Feed> feeds = noise_of_sizes("4x4x8");
  EXPECT_EQ(expect_stock_result(script, net, feeds), 2);
  EXPECT_EQ(describe_fusions(net.net()), "1 LayerNorm+Reshape\n1 run of Reshape+Swish\n");
  // With no Reshape waiting for it, the copy has its values.
  EXPECT_TRUE(is_near(net.run(feeds, {"g", "n_1"}).blobs[1],
                      stock_outcome(model_of_script(script), feeds, {"n"}).blobs[0], 2e-5));
}

TEST_F(NcnnRuns, TakeTheAngleOfTheOriginAsZero) {
  std::vector<Feed> feeds = noise_of_sizes("4 4");
  feeds[0].values = {0, 0, 1, 0};
  feeds[1].values = {0, 1, 0, -1};
  for (const char* script : {"a = BinaryOp x r op=atan2; y = neg a", "a = BinaryOp r x op=ratan2; y = neg a"})
    EXPECT_EQ(expect_stock_result(script, TestNet(model_of_script(script), loading()), feeds, 5e-4), 1);
}

TEST_F(NcnnRuns, RoundAWholeQuotientToItself) {
  std::vector<Feed> feeds = noise_of_sizes("48");
  for (const auto& [divisor, rounding] : {std::pair(7, 3), {41, 2}, {41, 19}}) {
    for (double multiple = 1; double& value : feeds[0].values) value = divisor * multiple++;
    // The division stays ncnn's, whose result on some GPUs is just under the whole number.
    const Model divided =
        model_of_script(concat("a = div x ", divisor, ".0; b = UnaryOp a op=", rounding, "; y = neg b"));
    EXPECT_EQ(TestNet(divided, loading(DType::f16)).run(feeds).blobs[0],
              TestNet(divided, {.opt = loading(DType::f16).opt, .plugin = false}).run(feeds).blobs[0]);
    if (!kHasBatches) continue;
    const std::string script =
        concat("b = BinaryOp x op=floor_divide with_scalar=1 scalar=", divisor, ".0; y = neg b");
    const Values got = TestNet(model_of_script(script), loading(DType::f16)).run(feeds).blobs[0];
    for (double multiple = -1; const double value : got) EXPECT_EQ(value, multiple--) << script;
  }
}

TEST_F(NcnnRuns, WriteFp32WhereAFeatureMaskAsksForIt) {
  const std::string script =
      "a = Cast x from=f16 to=f32; m = MemoryData w=8 feature_mask=3 +8; k = add m 1.0 feature_mask=3; b = "
      "mul k a feature_mask=3; y = Cast b from=f32 "
      "to=f16";
  const std::vector<Feed> feeds = noise_of_sizes("8");
  const Outcome got = TestNet(model_of_script(script), loading(DType::f16)).run(feeds);
  const Outcome expected =
      stock_outcome(model_of_script("m = const 8; k = add m 1.0; y = mul k x"), feeds, {"y"});
  EXPECT_TRUE(is_near(got.blobs[0], expected.blobs[0], 1e-3));
}

TEST_F(NcnnRuns, LeaveToNcnnWhatIsAloneOrTurnedOff) {
  const std::string gate = "a = Swish x; y = mul a r";
  for (const char* name : {"Run", "Swish", "+Mul"}) {
    TestNet net(model_of_script(gate), loading(DType::f32, {.disable = {name}}));
    EXPECT_EQ(expect_stock_result(gate, net, noise_of_sizes("4x8 4x8")), 0) << name;
  }
  TestNet alone(model_of_script("y = Swish x"), loading());
  EXPECT_EQ(expect_stock_result("y = Swish x", alone, noise_of_sizes("4x8")), 0);
}

TEST_F(NcnnRuns, WriteThePackingThatTheirReaderWants) {
  for (const auto& [reader, pack] : {std::pair("y = mean b 1", 1), {"y = Pooling b kernel=1", 4}}) {
    TestNet net(model_of_script(concat("a = neg x; b = TanH a; ", reader)), loading());
    if (!net.net().layers()[3]->support_vulkan) continue;
    EXPECT_EQ(blob_on_gpu(net, {8, 3, 5}, "b", "b").pack, pack);
  }
}

// Stock ncnn's fp32 on the CPU does not overflow here, and its f16 on the GPU does.
TEST_F(NcnnRuns, KeepStatisticsOutOf16Bits) {
  if (needs_later_release("y = sum x 0")) GTEST_SKIP() << "this ncnn runs Reduction on the CPU";
  struct Overflow {
    const char* inputs;
    double spread;
    std::string script;
  };
  const std::string variance = "m = mean x -1; d = sub x m; q = square d; v = mean q -1; e = add v 1e-5; ";
  // clang-format off
  const std::vector<Overflow> cases = {
      {"8x500", 8, "s = Softmax x axis=1 new_axes=1; y = UnaryOp s op=log"},
      {"48x64", 8, "e = UnaryOp x op=exp; s = sum e 1; y = div e s"},
      {"6x64", 256, variance + "a = min e 3.4e38; b = max a 0.0; t = sqrt b; y = div d t"},
      {"6x64", 256, variance + "b = Clip e min=0.0 max=1e30; t = sqrt b; y = div d t"},
      {"512", 32, "a = l2 x 0; b = Noop a; y = div x b"},
      {"512", 32, "a = sumsq x 0; t = sqrt a; b = Tile t axis=0 copies=512; y = div x b"},
      {"8x512x9", 8, "q = square x; s = sum q 1,2; e = add s 1e-8; f = rsqrt e; a = mul x f; p = Pooling f kernel=1; y = add a p"},
      {"3x3x3", 1, "a = Padding x hints=3,3,3,3; p = Pooling a op=mean global=1 hints=1,3,1,1; y = mul p 2.0"},
      {"8x6x6", 256, "q = square x; v = Pooling q op=mean global=1; t = rsqrt v; y = mul x t"},
  };
  // clang-format on
  for (const auto& [inputs, spread, script] : cases) {
    SCOPED_TRACE(script);
    std::vector<Feed> feeds = noise_of_sizes(inputs);
    for (double& value : feeds[0].values) value *= spread;
    expect_stock_result(script, TestNet(model_of_script(script), loading(DType::f16)), feeds, 2e-3);
  }
}

TEST_F(NcnnRuns, GiveTheProgramAStatisticInTheNetsType) {
  if (needs_later_release("y = sum x 0")) GTEST_SKIP() << "this ncnn runs Reduction on the CPU";
  TestNet net(model_of_script("m = mean x 1; y = Sigmoid m; z = TanH m"), loading(DType::f16));
  for (const char* first : {"m_1", "y"}) EXPECT_EQ(blob_on_gpu(net, {4, 8}, "m_1", first).bits, 16) << first;
  EXPECT_EQ(blob_on_gpu(net, {4, 8}, "m", "m").bits, 16);
}

TEST_F(NcnnRuns, TurnAMaskIntoMinusInfinityAndNotIntoNan) {
  const std::string script =
      "a = rsub r 1.0; b = mul a -3.4e38; c = add x b; d = add c b; y = Softmax d axis=2 new_axes=1";
  std::vector<Feed> feeds = noise_of_sizes("4x6x6 1x1x6");
  feeds[1].values = {1, 1, 1, 1, 0, 0};
  const Outcome got = TestNet(model_of_script(script), loading(DType::f16)).run(feeds);
  feeds[1].values = {0, 0, 0, 0, -1e4, -1e4};
  const Outcome expected =
      stock_outcome(model_of_script("c = add x r; y = Softmax c axis=2 new_axes=1"), feeds, {"y"});
  EXPECT_TRUE(is_near(got.blobs[0], expected.blobs[0], 1e-3));
}

// As ncnn's own examples of language models do.
TEST_F(NcnnRuns, LetAProgramFindItsKvCaches) {
  TestNet net(
      model_of_script(
          "a = neg x; m = ExpandDims r axes=0; y,k,v = SDPA a a a m pastk pastv has_mask=1 kv_cache=1"),
      loading());
  const auto attention = std::ranges::find(net.net().layers(), "SDPA", &ncnn::Layer::type);
  EXPECT_THAT((*attention)->bottoms, SizeIs(6));
}

}  // namespace
}  // namespace vknorm::test
