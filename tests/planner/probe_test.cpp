// The subgroup probe against simulated devices, at sizes that no driver without a GPU has.
#include "probe/probe.h"

#include <bit>

#include "planner/invented_device.h"
#include "shaders/probe/probe_constants.h"
#include "support/plan_faults.h"

namespace vknorm::testing {
namespace {

using namespace shader;
using Words = std::vector<uint32_t>;

/// What probe.comp writes where subgroups have `lanes` lanes. Their threads are not neighbours.
void answer(Words& words, uint32_t lanes) {
  const auto subgroups = static_cast<uint32_t>(words.size() / kProbeRecordWords / lanes);
  for (uint32_t subgroup = 0; subgroup < subgroups; ++subgroup) {
    const auto record = [&](uint32_t lane) {
      return &words[(lane * subgroups + subgroup) * kProbeRecordWords];
    };
    uint32_t sum = 0;
    uint32_t votes = 0;
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      sum += record(lane)[kProbeQuestion];
      for (uint32_t bit = 0; bit < kProbeVoteCount; ++bit) {
        if ((record(lane)[kProbeQuestion] + 1) % (2U << bit) == 0) votes |= 1U << bit;
      }
    }
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      uint32_t* own = record(lane);
      own[kProbeSubgroup] = subgroup;
      own[kProbeLane] = lane;
      own[kProbeSubgroups] = subgroups;
      own[kProbeElected] = lane == 0 ? 1 : 0;
      own[kProbeLiveLanes] = lanes;
      own[kProbeSum] = sum;
      own[kProbeVotes] = votes;
      own[kProbeNextLane] = record((lane + 1) % lanes)[kProbeQuestion];
      for (uint32_t bit = 0; (1U << bit) < lanes; ++bit) {
        own[kProbeFirstShuffle + bit] = record(lane ^ (1U << bit))[kProbeQuestion];
      }
    }
  }
}

class GuardedBackend : public Backend {
 public:
  explicit GuardedBackend(const DeviceProfile& profile) : profile_(profile) {}

  const DeviceProfile& profile() const override { return profile_.get(); }
  void distrust_subgroups(const std::string& reason) override { profile_.distrust_subgroups(reason); }
  Result<PipelineHandle> pipeline(const Kernel& kernel) override { return &kernel; }
  Result<std::shared_ptr<const BufferRange>> upload(const void* /*data*/, size_t /*bytes*/) override {
    return Status(StatusCode::unsupported, "the probe has no weights");
  }

 private:
  GuardedProfile profile_;
};

/// Why subgroups are distrusted on a device that answers like this; empty if they are trusted.
std::string verdict(const DeviceProfile& profile, const std::function<void(Words&)>& device) {
  GuardedBackend backend(profile);
  EXPECT_TRUE(succeeded(probe_subgroups(backend, [&](PipelineHandle, const Dispatch& dispatch, Words& words) {
    const Kernel& kernel = *dispatch.kernel;
    EXPECT_EQ(words.size(), kernel.local_size * kProbeRecordWords);
    DeviceProfile untuned = profile;  // The probe also vets what only another tuning would use.
    untuned.tuning = {};
    EXPECT_TRUE(none(limit_faults(untuned, {{kernel, dispatch.strategy, dispatch.grid}})));
    device(words);
    return Status();
  })));
  EXPECT_EQ(backend.profile().subgroups, profile.subgroups && backend.profile().subgroup_fault.empty());
  return backend.profile().subgroup_fault;
}

DeviceProfile with_lanes(uint32_t lanes, bool pinned) {
  DeviceProfile profile = desktop_gpu();
  profile.subgroup_size = lanes;
  profile.subgroup_size_control = pinned;
  return profile;
}

TEST_P(OnInventedDevice, ProbeTrustsRightAnswers) {
  int runs = 0;
  EXPECT_EQ(verdict(device_,
                    [&](Words& words) {
                      answer(words, std::max(device_.subgroup_size, 4U));
                      ++runs;
                    }),
            "");
  EXPECT_EQ(runs, device_.subgroups ? 1 : 0);
}

TEST(Probe, NoticesAnyOneWrongWord) {
  for (const uint32_t lanes : {4, 32, 128}) {
    const uint32_t answers = kProbeFirstShuffle + std::countr_zero(lanes);
    for (const uint32_t thread : {0, 77, 127}) {
      for (uint32_t field = kProbeQuestion + 1; field < answers; ++field) {
        for (const uint32_t flipped : {1U, 1U << 31}) {
          const auto device = [&](Words& words) {
            answer(words, lanes);
            words[thread * kProbeRecordWords + field] ^= flipped;
          };
          EXPECT_NE(verdict(with_lanes(lanes, true), device), "") << "word " << field << " of " << thread;
        }
      }
    }
  }
}

TEST(Probe, FewerLiveLanesMatterOnlyWhereShufflesRelyOnThem) {
  const auto half_live = [](Words& words) { answer(words, 32); };
  EXPECT_EQ(verdict(with_lanes(64, true), half_live),
            "the subgroup probe failed: the number of live lanes is 32 instead of 64");
  EXPECT_EQ(verdict(with_lanes(64, false), half_live), "");
}

TEST(Probe, NoticesAShaderThatDidNotRun) {
  EXPECT_EQ(verdict(desktop_gpu(), [](Words&) {}), "the subgroup probe failed: the shader wrote nothing");
}

/// The module that the driver is probed with, or "none" if the deny list keeps it from being probed.
std::string probed_with(uint32_t vendor_id, uint32_t driver_id, const char* name, uint32_t version = 1) {
  DeviceProfile profile = desktop_gpu();
  profile.vendor_id = vendor_id;
  profile.driver_id = driver_id;
  profile.driver_version = version;
  profile.name = name;
  GuardedBackend backend(profile);
  std::string module = "none";
  EXPECT_TRUE(succeeded(probe_subgroups(backend, [&](PipelineHandle, const Dispatch& dispatch, Words& words) {
    module = dispatch.kernel->module->name;
    answer(words, profile.subgroup_size);
    return Status();
  })));
  const DeviceProfile& left = backend.profile();
  EXPECT_EQ(left.subgroups, module != "none");
  EXPECT_EQ(left.subgroups && left.subgroup_shuffle, module == "probe_shuffle");
  EXPECT_EQ(left.subgroup_fault.find("https://") != std::string::npos, module == "none");
  return module;
}

TEST(DenyList, TakesShufflesFromQualcommAndAllSubgroupsFromOneOfItsDrivers) {
  constexpr uint32_t kReported = 2150604839;
  EXPECT_EQ(probed_with(0x5143, 8, "Adreno (TM) 750", kReported), "none");
  EXPECT_EQ(probed_with(0x5143, 8, "Adreno (TM) 750", kReported - 1), "probe_arithmetic");
  EXPECT_EQ(probed_with(0x5143, 8, "Adreno (TM) 750", kReported + 1), "probe_arithmetic");
  EXPECT_EQ(probed_with(0x5143, 8, "Adreno (TM) 740", kReported), "probe_arithmetic");
  EXPECT_EQ(probed_with(0x5143, 18, "Turnip Adreno (TM) 750", kReported), "probe_shuffle");
}

TEST(DenyList, TakesShufflesFromARangeOfIntelsWindowsDrivers) {
  const auto intel = [](uint32_t driver_id, uint32_t major, uint32_t minor) {
    return probed_with(0x8086, driver_id, "Intel(R) Arc(TM) A770", major * 16384 + minor);
  };
  EXPECT_EQ(intel(5, 101, 8508), "probe_shuffle");
  EXPECT_EQ(intel(5, 101, 8509), "probe_arithmetic");
  EXPECT_EQ(intel(5, 101, 8859), "probe_arithmetic");
  EXPECT_EQ(intel(5, 101, 8860), "probe_shuffle");
  EXPECT_EQ(intel(5, 100, 8600), "probe_shuffle");
  EXPECT_EQ(intel(6, 101, 8600), "probe_shuffle") << "that is Mesa";
}

TEST(DenyList, TakesSubgroupsFromMoltenVkOnlyOnAmd) {
  EXPECT_EQ(probed_with(0x1002, 14, "AMD Radeon Pro 5500M"), "none");
  EXPECT_EQ(probed_with(0x106b, 14, "Apple M2"), "probe_shuffle");
  EXPECT_EQ(probed_with(0x1002, 3, "AMD Radeon RX 6750 XT"), "probe_shuffle");
}

TEST(DenyList, LeavesPowerVrToTheFallbackForRefusedPipelines) {
  EXPECT_EQ(probed_with(0x1010, 7, "PowerVR D-Series DXT-48-1536"), "probe_shuffle");
}

}  // namespace
}  // namespace vknorm::testing
