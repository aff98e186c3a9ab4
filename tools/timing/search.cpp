#include "search.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <list>
#include <vector>

#include "base/errors.h"
#include "conformance/case_builder.h"
#include "conformance/planning.h"
#include "trial.h"

namespace vknorm::bench {
namespace {

struct Sample {
  const char* name;
  DType type;
  Variant variant;
};

constexpr DType kF32 = DType::f32;
constexpr DType kF16 = DType::f16;

/// One of each kind of plan, mostly as ncnn stores it.
constexpr Sample kSamples[] = {
    {"seed-4096", kF16, Variant::plain},      {"whisper-large", kF16, Variant::pack4},
    {"llm-prompt", kF16, Variant::fused},     {"convnext-b128", kF16, Variant::pack4},
    {"gpt2-prefill", kF32, Variant::plain},   {"wide-4096", kF32, Variant::pack4},
    {"odd-width", kF16, Variant::pack4},      {"wide-32768", kF32, Variant::plain},
    {"sd-unet-64", kF16, Variant::pack4},     {"sd-unet-32", kF32, Variant::plain},
    {"vae-64", kF16, Variant::channels_last}, {"sd-vae-512", kF16, Variant::pack4},
    {"sd-vae-512", kF32, Variant::plain},     {"style-128", kF16, Variant::pack4},
    {"style-1080p", kF16, Variant::plain},    {"sd-unet-b32", kF16, Variant::plain},
    {"adain", kF32, Variant::plain},          {"animegan", kF32, Variant::plain},
    {"fwht-128", kF16, Variant::plain},       {"fwht-4096", kF16, Variant::pack4},
    {"fwht-32768", kF32, Variant::plain},     {"fwht-1280", kF16, Variant::plain}};

/// In the order of what they tend to gain, since a slow compiler leaves no time for the last. Settings that
/// only pay together are changed together.
constexpr const char* kChanges[] = {"max_loads=16,looped_quads=0,team_threads=256",
                                    "max_loads=8,looped_quads=0,rolled_rounds=0",
                                    "max_loads=4",
                                    "max_team_threads=512",
                                    "tile_loads=16",
                                    "single_read_tiles=32",
                                    "single_read_tiles=128",
                                    "single_read_tiles=64",
                                    "single_read_tiles=128,tile_loads=16,cached_kib=8192",
                                    "cached_kib=2048",
                                    "cached_kib=8192",
                                    "hadamard_held_order=28",
                                    "looped_quads=64,lap_loads=4",
                                    "lap_loads=2",
                                    "max_loads=2,looped_quads=64,rolled_rounds=1",
                                    "workgroup_threads=64",
                                    "workgroup_threads=256",
                                    "team_threads=128",
                                    "team_threads=256",
                                    "max_team_threads=256",
                                    "max_team_threads=128",
                                    "row_quads=1",
                                    "row_quads=4",
                                    "tile_threads=64",
                                    "tile_threads=256",
                                    "tile_loads=4",
                                    "paired_access=0",
                                    "paired_access=1",
                                    "subgroup_ops=0",
                                    "subgroup_ops=1",
                                    "subgroup_ops=2",
                                    "hadamard_max_quads=8",
                                    "hadamard_max_quads=16",
                                    "hadamard_max_quads=32",
                                    "hadamard_halved_quads=0",
                                    "hadamard_halved_quads=8",
                                    "hadamard_shuffles=0",
                                    "hadamard_shuffles=5"};

/// A change must gain this much on the cases that it affects, which is more than they vary by themselves,
constexpr double kLeastGain = 1.02;
/// and cost none of them more than this.
constexpr double kMostLoss = 1.3;

/// A case is shrunk until a copy of it takes about this long, though never so far that it fits a small cache.
constexpr double kCopyMicroseconds = 200;
constexpr int64_t kLeastElements = 1 << 22;
constexpr int64_t kMostElements = 1 << 26;
constexpr int64_t kSoftwareElements = 1 << 14;

constexpr Effort kQuickEffort = {.chain_microseconds = 1000, .chains = 5};

struct Timed {
  std::vector<Kernel> kernels;
  std::vector<std::array<uint32_t, 3>> grids;
  double microseconds = 0;
};

Result<int64_t> largest_case(const std::shared_ptr<Device>& device) {
  if (device->profile().kind == DeviceKind::software) return kSoftwareElements;
  VKNORM_LET(arena, Arena::create(device, kLeastElements * 4, kQuickEffort));
  VKNORM_LET(copy, arena.time_copy(kLeastElements * 4));
  return std::clamp(static_cast<int64_t>(kLeastElements * kCopyMicroseconds / copy), kLeastElements,
                    kMostElements);
}

std::list<Workload> sample_workloads(int64_t max_elements) {
  std::vector<SuiteCase> suite = standard_suite();
  suite.push_back({"fwht-1280", conformance::Op::fwht, {32768, 1280}});
  std::list<Workload> workloads;
  for (const Sample& sample : kSamples) {
    const SuiteCase listed = *std::ranges::find(suite, sample.name, &SuiteCase::name);
    if (auto workload = Workload::make(shrunk(listed, max_elements), sample.type, sample.variant))
      workloads.push_back(*std::move(workload));
  }
  return workloads;
}

Workload one_group(int64_t elements) {
  return *Workload::make({"the largest group", conformance::Op::instancenorm, {1, 1, elements}}, kF32,
                         Variant::fused);
}

class Search {
 public:
  Search(std::shared_ptr<Device> device, const SearchOptions& options, Arena arena,
         std::list<Workload> workloads)
      : device_(std::move(device)),
        options_(options),
        arena_(std::move(arena)),
        workloads_(std::move(workloads)),
        best_(workloads_.size()) {}

  Result<SearchResult> run() {
    result_.tuning = options_.start;
    options_.on_progress(concat("Timing ", workloads_.size(), " cases"));
    if (Status start = time(workloads_, result_.tuning, best_); !start.ok())
      return is_late() ? Result<SearchResult>(result_) : start;
    // A second round, since one setting can make another pay.
    constexpr size_t kSteps = 2 * std::size(kChanges);
    for (size_t step = 0; step < kSteps; ++step) {
      const char* change = kChanges[step % std::size(kChanges)];
      VKNORM_LET(tuning, parse_tuning(change, result_.tuning));
      const std::string outcome = try_tuning(tuning);
      if (is_late()) return result_;
      options_.on_progress(concat("[", step + 1, "/", kSteps, "] ", change, ": ", outcome));
    }
    result_.finished = true;
    return result_;
  }

 private:
  bool is_late() const { return std::chrono::steady_clock::now() > options_.deadline; }

  std::string try_tuning(const Tuning& tuning) {
    std::vector<Timed> timed = best_;
    if (const Status status = time(workloads_, tuning, timed); !status.ok())
      return "passed over, " + status.message();
    double log_gain = 0;
    double worst = 1;
    int affected = 0;
    for (size_t index = 0; index < timed.size(); ++index) {
      const double gain = best_[index].microseconds / timed[index].microseconds;
      log_gain += std::log(gain);
      worst = std::min(worst, gain);
      affected += gain != 1 ? 1 : 0;
    }
    if (affected == 0) return "no effect";
    const double gain = std::exp(log_gain / affected);
    const std::string effect =
        concat(std::fixed, std::setprecision(2), gain, "x on ", affected, " of the cases");
    if (gain < kLeastGain || worst * kMostLoss < 1) return effect;
    if (!tiles_are_resident(tuning)) return effect + ", but so many tiles are not shown to run at once";
    best_ = std::move(timed);
    result_.tuning = tuning;
    result_.speed_up *= std::exp(log_gain / static_cast<double>(best_.size()));
    return effect + ", kept";
  }

  /// Replaces the entries whose plan has changed.
  Status time(std::list<Workload>& workloads, const Tuning& tuning, std::vector<Timed>& timed) {
    std::vector<Trial> trials;
    for (Workload& workload : workloads)
      trials.push_back({.workload = &workload, .tuning = to_string(tuning)});
    prepare_all(device_, arena_, trials, options_.deadline);
    for (size_t index = 0; index < trials.size(); ++index) {
      const Trial& trial = trials[index];
      if (is_late()) return unsupported("out of time");
      if (trial.status.ok() && trial.kernels == timed[index].kernels && trial.grids == timed[index].grids)
        continue;
      VKNORM_LET(measured, measure(arena_, trial));
      if (!is_accurate(measured, trial.workload->type))
        return failure(StatusCode::device_failure, "the result of ", trial.workload->suite_case.name,
                       " is wrong");
      timed[index] = {trial.kernels, trial.grids, measured.microseconds};
    }
    return {};
  }

  /// Tiles that wait in vain take many times as long, and the cases may lack the largest group that is read
  /// once.
  bool tiles_are_resident(const Tuning& tuning) {
    if (tuning.single_read_tiles == 0) return true;
    const int64_t elements = largest_single_read(tuning);
    if (static_cast<uint64_t>(elements) * 4 > arena_.side(0).range().size) return false;
    if (elements == 0) return true;
    std::list<Workload> largest = {one_group(elements)};
    Tuning two_reads = tuning;
    two_reads.single_read_tiles = 0;
    std::vector<Timed> once(1);
    std::vector<Timed> twice(1);
    return time(largest, tuning, once).ok() && time(largest, two_reads, twice).ok() &&
           once[0].microseconds < kMostLoss * twice[0].microseconds;
  }

  /// Asks the planner, which may make tiles larger or smaller than the tuning says. 0 for none.
  int64_t largest_single_read(const Tuning& tuning) const {
    DeviceProfile profile = device_->profile();
    profile.tuning = tuning;
    for (int64_t tile = 1 << 18; tile >= 64; tile /= 2) {
      const int64_t elements = tile * tuning.single_read_tiles;
      const auto planned = conformance::plan_case(profile, conformance::instancenorm({1, 1, elements}).get());
      if (planned.ok() && planned->dispatches.back().strategy == "norm/single-read") return elements;
    }
    return 0;
  }

  std::shared_ptr<Device> device_;
  const SearchOptions& options_;
  Arena arena_;
  std::list<Workload> workloads_;
  std::vector<Timed> best_;
  SearchResult result_;
};

}  // namespace

Result<SearchResult> search_tuning(const std::shared_ptr<Device>& device, const SearchOptions& options) {
  VKNORM_LET(max_elements, largest_case(device));
  std::list<Workload> workloads = sample_workloads(max_elements);
  auto side_bytes = static_cast<uint64_t>(max_elements) * 4;
  for (const Workload& workload : workloads) side_bytes = std::max(side_bytes, workload.bytes());
  VKNORM_LET(arena, Arena::create(device, side_bytes, kQuickEffort));
  return Search(device, options, std::move(arena), std::move(workloads)).run();
}

}  // namespace vknorm::bench
