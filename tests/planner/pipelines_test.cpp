// A layer whose input keeps changing size soon has all the pipelines that it will ever need.
#include <algorithm>
#include <functional>

#include "base/sizes.h"
#include "conformance/placement.h"
#include "conformance/runner.h"
#include "planner/invented_device.h"
#include "shaders/constants.h"
#include "support/plan_faults.h"

namespace vknorm::testing {
namespace {

constexpr size_t kMaxPipelines = 8;

/// Every short length, and then odd, even and round ones up to a million.
std::vector<int64_t> lengths() {
  std::vector<int64_t> all;
  for (int64_t length = 1; length <= 72; ++length) all.push_back(length);
  for (int64_t length = 80; length <= 1 << 20; length = round_up(length * 3 / 2, 8))
    all.insert(all.end(), {length, length + 1, length + 2, length + 4, ceil_power_of_two(length)});
  return all;
}

/// One layer, called with the operands of different cases.
class ResizedLayer {
 public:
  ResizedLayer(const DeviceProfile& profile, const Case& c)
      : device_(std::make_shared<PaperDevice>(profile)), layer_(*ready_layer(device_, c, make_inputs(c))) {}

  std::vector<SeenDispatch> call(const Case& c) {
    Operands operands = place_operands(c);
    operands.scratch = {kPlannedScratchHandle, 0, uint64_t{1} << 30};
    DispatchSpy spy(*device_);
    EXPECT_TRUE(succeeded(layer_.forward(spy, operands))) << c.name;
    EXPECT_TRUE(none(limit_faults(device_->profile(), spy.seen()))) << c.name;
    return spy.seen();
  }

  bool runs_general(const CaseBuilder& norm) {
    return has_norm_flag(call(norm.get()).back(), shader::kGeneral);
  }
  Status prepare(const CaseBuilder& norm) { return layer_.prepare(place_operands(norm.get())); }

 private:
  std::shared_ptr<PaperDevice> device_;
  Layer layer_;
};

using Resized = std::function<CaseBuilder(int64_t length, DType type)>;

void expect_few_pipelines(const DeviceProfile& device, const Resized& layer) {
  for (const DType type : {f32, f16}) {
    std::vector<Kernel> kernels;
    std::string firsts;
    ResizedLayer resized(device, layer(1, type).get());
    for (const int64_t length : lengths()) {
      const CaseBuilder call = layer(length, type).type(type);
      for (const SeenDispatch& dispatch : resized.call(call.get())) {
        if (std::ranges::count(kernels, dispatch.kernel) > 0) continue;
        kernels.push_back(dispatch.kernel);
        firsts += "\n" + dispatch.strategy + " for " + call.get().name;
      }
    }
    EXPECT_LE(kernels.size(), kMaxPipelines) << firsts;
  }
}

/// As ncnn lays a blob out: each channel, or pack of four, starts at a multiple of 16 bytes.
Layout in_ncnn(int64_t length, DType type, int pack) {
  const auto padding = static_cast<int>(round_up(length * pack, 16 / element_bytes(type)) - length * pack);
  return pack == 4 ? padded_pack4(1, padding) : padded(1, padding);
}

TEST_P(OnInventedDevice, ChannelNormOfAnySizeTakesEightPipelines) {
  for (const auto& [channels, groups] : {std::pair{320, 32}, {128, 32}, {64, 1}, {512, 512}}) {
    const auto norm = [channels = channels, groups = groups](int64_t length) {
      const Dims shape = {1 + length % 3, channels, length};
      return groups == channels ? instancenorm(shape) : groupnorm(shape, groups);
    };
    expect_few_pipelines(device_, [&](int64_t length, DType) { return norm(length); });
    expect_few_pipelines(device_, [&](int64_t length, DType) { return norm(length).without_weights(); });
    expect_few_pipelines(device_, [&](int64_t length, DType) { return norm(length).layout(fastest(1)); });
    for (const int pack : {1, 4}) {
      expect_few_pipelines(device_, [&](int64_t length, DType type) {
        return norm(length).layout(in_ncnn(length, type, pack)).in_place();
      });
    }
    // The start of a longer signal.
    expect_few_pipelines(device_, [&](int64_t length, DType) {
      return norm(length).layouts(padded(1, static_cast<int>(round_up(length + 1, 1000) - length)), kDense);
    });
  }
}

TEST_P(OnInventedDevice, SoftmaxOfAnyLengthTakesEightPipelines) {
  const auto heads = [](int64_t length) { return softmax({12, 1 + length % 3, length}); };
  expect_few_pipelines(device_, [&](int64_t length, DType) { return heads(length); });
  expect_few_pipelines(device_,
                       [&](int64_t length, DType) { return heads(length).layout(pack4(0)).in_place(); });
}

TEST_P(OnInventedDevice, GrnAndGivenStatisticsOfAnySizeTakeEightPipelines) {
  for (const int pack : {1, 4}) {
    expect_few_pipelines(device_, [&](int64_t length, DType type) {
      return grn({1, 96, length}).layout(in_ncnn(length, type, pack));
    });
    expect_few_pipelines(device_, [&](int64_t length, DType type) {
      return groupnorm({1, 128, length}, 32)
          .without_weights()
          .given_statistics()
          .layout(in_ncnn(length, type, pack));
    });
  }
}

TEST_P(OnInventedDevice, SliceOfASequenceTakesEightPipelines) {
  expect_few_pipelines(device_, [](int64_t length, DType) {
    const int64_t tokens = length % 4000 + 1;
    return layernorm({3, tokens, 768}).layouts(padded(0, static_cast<int>(4096 - tokens) * 768), kDense);
  });
}

TEST(Pipelines, FirstSizesKeepTheirFittedKernels) {
  ResizedLayer layer(desktop_gpu(), instancenorm({1, 8, 1}).get());
  for (int round = 0; round < 2; ++round) {
    for (const int64_t length : {256, 1024, 4096})
      EXPECT_FALSE(layer.runs_general(instancenorm({1, 8, length})));
    EXPECT_TRUE(layer.runs_general(instancenorm({64, 8, 16384})));
  }
}

TEST(Pipelines, FirstSizeIsFittedHoweverManyKernelsItTakes) {
  const CaseBuilder norm = groupnorm({1, 30, 256, 256}, 4).uneven_groups();
  EXPECT_FALSE(ResizedLayer(minimum_device(), norm.get()).runs_general(norm));
}

TEST(Pipelines, GeneralPlanThatWouldNeedOtherTilesIsNotTaken) {
  const CaseBuilder norm =
      instancenorm({1, 1, 6291456}).layouts(kDense, stepped(64)).max_binding_bytes(1 << 20);
  const Result<Planned> planned = plan(desktop_gpu(), norm.tuning(BaseTuning::gpu, "fitted_kernels=0").get());
  ASSERT_TRUE(succeeded(planned.status()));
  EXPECT_FALSE(has_norm_flag(planned->dispatches.back(), shader::kGeneral));
}

TEST(Pipelines, GroupsKeepWideAccessesFrom16BitsToF32) {
  const Planned planned = expect_plan(desktop_gpu(), groupnorm({2, 320, 64, 64}, 32).types(f16, f32));
  EXPECT_EQ(planned.dispatches.at(planned.dispatches.size() - 1).kernel.specializations[shader::kLanesId],
            shader::kAlong);
}

TEST(Pipelines, SlowCompileWaitsForItsSizeToRecurOrToBePrepared) {
  DeviceProfile device = desktop_gpu();
  device.records_each_run = true;
  ResizedLayer layer(device, instancenorm({1, 8, 1}).get());
  EXPECT_TRUE(layer.runs_general(instancenorm({64, 8, 16384})));
  EXPECT_TRUE(layer.runs_general(instancenorm({1, 8, 512, 512})));
  EXPECT_FALSE(layer.runs_general(instancenorm({1, 8, 512, 512})));
  ASSERT_TRUE(succeeded(layer.prepare(instancenorm({64, 8, 16384}))));
  EXPECT_FALSE(layer.runs_general(instancenorm({64, 8, 16384})));
}

}  // namespace
}  // namespace vknorm::testing
