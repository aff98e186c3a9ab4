// TileStatistics: tiles give the rows of what stock ncnn computes from the whole image on the CPU.
#include <thread>

#include <gmock/gmock.h>

#include "base/errors.h"
#include "script.h"

namespace vknorm::test {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kChannels = 8;
constexpr int64_t kHeight = 12;
constexpr int64_t kWidth = 6;

/// The rows from `first` to before `end`, of each channel.
struct Band {
  int64_t first;
  int64_t end;

  Values of(const Values& image) const {
    Values part;
    for (int64_t channel = 0; channel < kChannels; ++channel) {
      const auto start = image.begin() + channel * kHeight * kWidth;
      part.insert(part.end(), start + first * kWidth, start + end * kWidth);
    }
    return part;
  }
};

constexpr Band kWhole = {0, kHeight};
constexpr std::array<Band, 3> kUnevenBands = {{{0, 7}, {7, 8}, {8, kHeight}}};

/// It brightens downwards, so that each band has other statistics.
Values image(unsigned seed = 1, double mean = 0) {
  Values values = noise(kChannels * kHeight * kWidth, seed, mean);
  for (size_t index = 0; index < values.size(); ++index)
    values[index] += static_cast<double>(index / kWidth % kHeight) / 2;
  return values;
}

class TiledNet : public TestNet {
 public:
  explicit TiledNet(const std::string& script, DType type = DType::f32, const LoadOptions& options = {})
      : TestNet(model_of_script(script), {.opt = gpu_options(type), .load = options}), script_(script) {}

  /// Empty if it fails.
  Values run_band(const Values& whole, const Band& band, TileStatistics* to_gather,
                  const TileStatistics* to_apply = nullptr) {
    ncnn::Extractor extractor = net().create_extractor();
    if ((to_gather != nullptr && to_gather->gather(extractor) != 0) ||
        (to_apply != nullptr && to_apply->apply(extractor) != 0))
      return {};
    const Values part = band.of(whole);
    extractor.input("x", blobs::make_blob({.shape = {kChannels, band.end - band.first, kWidth}},
                                          std::vector<float>(part.begin(), part.end())));
    ncnn::Mat result;
    if (extractor.extract("y", result) != 0) return {};
    const std::vector<float> values = blobs::read_blob(result);
    return {values.begin(), values.end()};
  }

  Values stock_result(const Values& whole) const {
    return stock_outcome(model_of_script(script_), {{"x", {.shape = {kChannels, kHeight, kWidth}}, whole}},
                         {"y"})
        .blobs[0];
  }

 private:
  std::string script_;
};

const std::string kMoments = "m = mean x 1,2; d = sub x m; q = square d; v = mean q 1,2; ";
const std::string kTwoGroups = "y = GroupNorm x groups=2 channels=8 +16";

// clang-format off
const std::vector<std::string> kNormsOverPixels = {
    kTwoGroups,
    "a = mul x 0.5; n = GroupNorm a groups=4 channels=8 +16; y = Swish n",
    "n = InstanceNorm x channels=8 +16; y = ReLU n",
    "y = MVN x variance=1 across_channels=1 eps=0.1",
    kMoments + "t = sqrt v; e = add t 0.1; y = div d e",
    kMoments + "e = add v 0.1; t = sqrt e; y = div x t",
    "q = square x; v = mean q 1,2; e = max v 12.0; t = rsqrt e; y = mul x t",
    "g = l2 x 1,2; m = mean g 0; e = add m 0.1; n = div g e; a = mul x n; y = add a x",
    "p = Permute x order=3; g = l2 p 0,1; m = mean g 2; n = div g m; a = mul p n; b = add a p; y = Permute b order=4",
    "f = Reshape x w=-1 h=2; m = mean f 1; d = sub f m; q = square d; v = mean q 1; t = rsqrt v; n = mul d t; y = Reshape n w=6 h=-1 c=8",
};
// clang-format on

TEST(NcnnTiles, EqualTheWholeInOneDispatchANorm) {
  for (const std::string& script : kNormsOverPixels) {
    SCOPED_TRACE(script);
    TiledNet net(script);
    const Values expected = net.stock_result(image());
    TileStatistics merged(net.net());
    for (const Band& band : kUnevenBands) {
      const Values by_itself = net.run_band(image(), band, &merged);
      EXPECT_EQ(by_itself, net.run_band(image(), band, nullptr));
      EXPECT_FALSE(is_near(by_itself, band.of(expected), 0.01));
    }
    for (const Band& band : kUnevenBands) {
      const uint64_t earlier = net.dispatch_count();
      EXPECT_TRUE(is_near(net.run_band(image(), band, nullptr, &merged), band.of(expected), 2e-5));
      EXPECT_EQ(net.dispatch_count() - earlier, 1);
      EXPECT_EQ(TestNet::last_strategy(), "norm/given");
    }
  }
}

TEST(NcnnTiles, ServeSeveralNormsInFp16AndLeaveAPixelsOwnAlone) {
  TiledNet net(
      "a = GroupNorm x groups=2 channels=8 +16; b = Swish a; c = LayerNorm b size=6 eps=0.5 +12; y = "
      "InstanceNorm c channels=8 +16",
      DType::f16);
  const Values expected = net.stock_result(image());
  TileStatistics of_the_whole(net.net());
  net.run_band(image(), kWhole, &of_the_whole);
  // Merged statistics are right for one more norm after each round.
  TileStatistics first_round(net.net());
  TileStatistics second_round(net.net());
  for (const Band& band : kUnevenBands) net.run_band(image(), band, &first_round);
  for (const Band& band : kUnevenBands) net.run_band(image(), band, &second_round, &first_round);
  for (const Band& band : kUnevenBands) {
    for (const TileStatistics* statistics : {&of_the_whole, &second_round})
      EXPECT_TRUE(is_near(net.run_band(image(), band, nullptr, statistics), band.of(expected), 5e-3));
  }
}

TEST(NcnnTiles, KnowASpelledGroupNormInATinyTile) {
  // The band of one row has fewer elements in a group than there are groups.
  TiledNet groups(
      "c = Crop x starts=0 ends=1 axes=2; f = Reshape c w=-1 h=4; n = LayerNorm f affine=0; r = Reshape n "
      "w=1 h=-1 c=8; y = Tile r axis=2 copies=6");
  TileStatistics statistics(groups.net());
  groups.run_band(image(), kWhole, &statistics);
  const Band band = kUnevenBands[1];
  EXPECT_TRUE(is_near(groups.run_band(image(), band, nullptr, &statistics),
                      band.of(groups.stock_result(image())), 2e-5));
}

TEST(NcnnTiles, GatherGroupsThatTakeSeveralPasses) {
  const std::string script = "y = GroupNorm x groups=1 channels=8 +16";
  TestNet net(model_of_script(script), {.load = LoadOptions{},
                                        .narrowing = conformance::Narrowing{
                                            .smallest_workgroups = true, .tuning = "single_read_tiles=0"}});
  const std::vector<Feed> feeds = noise_of_sizes("8x128x128");
  TileStatistics statistics(net.net());
  for (const bool gathers : {true, false}) {
    ncnn::Extractor extractor = net.net().create_extractor();
    ASSERT_EQ(gathers ? statistics.gather(extractor) : statistics.apply(extractor), 0);
    extractor.input("x", blobs::make_blob(feeds[0].spec, std::vector<float>(feeds[0].values.begin(),
                                                                            feeds[0].values.end())));
    ncnn::Mat result;
    ASSERT_EQ(extractor.extract("y", result), 0);
    const std::vector<float> got = blobs::read_blob(result);
    EXPECT_TRUE(is_near({got.begin(), got.end()}, net.run(feeds).blobs[0], 2e-5));
    EXPECT_EQ(TestNet::last_strategy(), "norm/apply");
  }
}

TEST(NcnnTiles, MergeASmallSpreadAboutALargeMean) {
  TiledNet net(kTwoGroups);
  TileStatistics merged(net.net());
  for (const Band& band : kUnevenBands) net.run_band(image(1, 4096), band, &merged);
  EXPECT_TRUE(
      is_near(net.run_band(image(1, 4096), kWhole, nullptr, &merged), net.stock_result(image()), 5e-4));
}

TEST(NcnnTiles, KeepTheStatisticsOfThreadsApart) {
  TiledNet net(kTwoGroups);
  TileStatistics shared(net.net());
  net.run_band(image(), kWhole, &shared);
  const Values expected = net.stock_result(image());
  std::vector<std::thread> threads;
  for (const double mean : {0, 16, -32}) {
    threads.emplace_back([&, mean] {
      TileStatistics own(net.net());
      for (const Band& band : kUnevenBands) net.run_band(image(1, mean), band, &own);
      for (const Band& band : kUnevenBands) {
        EXPECT_TRUE(is_near(net.run_band(image(1, mean), band, nullptr, &own), band.of(expected), 2e-5));
        EXPECT_TRUE(is_near(net.run_band(image(), band, nullptr, &shared), band.of(expected), 2e-5));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(NcnnTiles, RefuseWhatWouldLeaveASeam) {
  const auto log_of_gathering = [](TiledNet&& net, bool light_mode = true) {
    net.net().opt.lightmode = light_mode;
    TileStatistics statistics(net.net());
    return log_of([&] { EXPECT_THAT(net.run_band(image(), kWhole, &statistics), ::testing::IsEmpty()); });
  };
  for (const char* rest : {"y = InstanceNorm n channels=8 affine=0 feature_mask=16",
                           "p = Pooling n op=mean global=1; y = mul n p", "m = mean n 1,2; y = sub n m"})
    EXPECT_THAT(log_of_gathering(TiledNet(concat("n = InstanceNorm x channels=8 +16; ", rest))),
                HasSubstr("reduces over pixels"))
        << rest;
  EXPECT_THAT(log_of_gathering(TiledNet("a = neg x; b = neg a; y = GroupNorm b groups=2 channels=8 +16",
                                        DType::f32, {.disable = {"GroupNorm"}})),
              HasSubstr("writes blob y reduces over pixels"));
  EXPECT_THAT(log_of_gathering(
                  TiledNet("y = Normalize x across_pixels=1 across_channels=0 shared_scale=1 scales=1 +1")),
              HasSubstr("it is a sum or is scaled"));
  EXPECT_THAT(log_of_gathering(TiledNet(kMoments + "t = sqrt v; y = div d t"), /*light_mode=*/false),
              HasSubstr("light mode is off"));
  EXPECT_THAT(log_of_gathering(TiledNet("y = ReLU x")), HasSubstr("the net has no norms on the GPU"));
}

TEST(NcnnTiles, RefuseToApplyWhatWasNeverGathered) {
  TiledNet net("z = InstanceNorm x channels=8 +16; y = InstanceNorm z channels=8 affine=0");
  TileStatistics statistics(net.net());
  const auto log_of_applying = [&](TiledNet& to) {
    return log_of(
        [&] { EXPECT_THAT(to.run_band(image(), kWhole, nullptr, &statistics), ::testing::IsEmpty()); });
  };
  EXPECT_THAT(log_of_applying(net), HasSubstr("none have been gathered"));

  ncnn::Extractor extractor = net.net().create_extractor();
  ASSERT_EQ(statistics.gather(extractor), 0);
  extractor.input("x", blobs::make_blob({.shape = {kChannels, 1, 2}}, std::vector<float>(2 * kChannels, 1)));
  ncnn::Mat unused;
  ASSERT_EQ(extractor.extract("z", unused), 0);
  EXPECT_THAT(log_of_applying(net),
              HasSubstr("InstanceNorm to_y: its statistics are to be applied, but were never gathered"));

  TiledNet other(kTwoGroups);
  EXPECT_THAT(log_of_applying(other), HasSubstr("the extractor is another net's"));
}

}  // namespace
}  // namespace vknorm::test
