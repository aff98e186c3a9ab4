// The probe runs one workgroup of shaders/probe/probe.comp. Each thread gets a number, its "question", and
// writes down what each subgroup operation makes of it. The host then works out the right answers.
#include "probe/probe.h"

#include <algorithm>
#include <bit>
#include <span>

#include "base/errors.h"
#include "plan/common/pass.h"
#include "shaders/probe/probe_constants.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

using Record = std::span<const uint32_t>;
using Subgroup = std::vector<Record>;

constexpr uint32_t kUnanswered = UINT32_MAX;

std::string mismatch(const char* what, size_t got, size_t expected) {
  return concat(what, " ", got, " instead of ", expected);
}

std::optional<std::string> find_wrong_arithmetic(const Subgroup& subgroup) {
  uint32_t sum = 0;
  uint32_t elected = 0;
  for (const Record& record : subgroup) {
    sum += record[kProbeQuestion];
    elected += record[kProbeElected];
  }
  for (const Record& record : subgroup) {
    if (record[kProbeLiveLanes] != subgroup.size())
      return mismatch("subgroupAdd counted lanes to", record[kProbeLiveLanes], subgroup.size());
    if (record[kProbeSum] != sum) return mismatch("subgroupAdd gave", record[kProbeSum], sum);
  }
  if (elected != 1) return mismatch("the number of lanes that subgroupElect chose is", elected, 1);
  return std::nullopt;
}

std::optional<std::string> find_wrong_shuffles(Subgroup subgroup, uint32_t lanes) {
  if (subgroup.size() != lanes) return mismatch("the number of live lanes is", subgroup.size(), lanes);
  std::ranges::sort(subgroup, {}, [](const Record& record) { return record[kProbeLane]; });
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    const uint32_t claimed = subgroup[lane][kProbeLane];
    if (claimed != lane) return mismatch("gl_SubgroupInvocationID is", claimed, lane);
  }
  uint32_t votes = 0;
  for (const Record& record : subgroup) {
    votes |= (1U << std::min<uint32_t>(std::countr_one(record[kProbeQuestion]), kProbeVoteCount)) - 1;
  }
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    const Record& record = subgroup[lane];
    const uint32_t next = subgroup[(lane + 1) % lanes][kProbeQuestion];
    if (record[kProbeVotes] != votes)
      return mismatch("subgroupAny gave the bits", record[kProbeVotes], votes);
    if (record[kProbeNextLane] != next) return mismatch("subgroupShuffle gave", record[kProbeNextLane], next);
    for (uint32_t bit = 0; (1U << bit) < lanes; ++bit) {
      const uint32_t got = record[kProbeFirstShuffle + bit];
      const uint32_t expected = subgroup[lane ^ (1U << bit)][kProbeQuestion];
      if (got != expected) return mismatch("subgroupShuffleXor gave", got, expected);
    }
  }
  return std::nullopt;
}

/// A record for each thread, with its question. The answers start as a value that no device would give.
std::vector<uint32_t> make_questions(uint32_t threads) {
  std::vector<uint32_t> words(size_t{threads} * kProbeRecordWords, kUnanswered);
  // The questions must be distinct, in no regular order, and have more bits than fp16 holds. Multiplying by
  // 75, a primitive root of the prime 65537, gives such numbers.
  uint32_t question = 12345;
  for (size_t record = 0; record < words.size(); record += kProbeRecordWords) {
    question = question * 75 % 65537;
    words[record + kProbeQuestion] = question;
  }
  return words;
}

/// Describes the first wrong answer. `lanes` is the subgroup size that kernels with shuffles rely on. It is 0
/// if only subgroup arithmetic is used, which works with subgroups of any size.
std::optional<std::string> find_wrong_answer(std::span<const uint32_t> words, uint32_t lanes) {
  const size_t threads = words.size() / kProbeRecordWords;
  const uint32_t count = words[kProbeSubgroups];
  if (count == kUnanswered) return "the shader wrote nothing";
  if (count > threads) return "gl_NumSubgroups is " + std::to_string(count) + ", more than there are threads";

  std::vector<Subgroup> subgroups(count);
  for (size_t thread = 0; thread < threads; ++thread) {
    const Record record = words.subspan(thread * kProbeRecordWords, kProbeRecordWords);
    if (record[kProbeSubgroups] != count) return "threads disagree about gl_NumSubgroups";
    if (record[kProbeSubgroup] >= count) return "gl_SubgroupID is not below gl_NumSubgroups";
    subgroups[record[kProbeSubgroup]].push_back(record);
  }
  for (const Subgroup& subgroup : subgroups) {
    if (subgroup.empty()) return "gl_NumSubgroups counts a subgroup that has no threads";
    if (auto fault = find_wrong_arithmetic(subgroup)) return fault;
    if (lanes == 0) continue;
    if (auto fault = find_wrong_shuffles(subgroup, lanes)) return fault;
  }
  return std::nullopt;
}

/// Enough threads for two of the widest subgroups, and few enough that their questions add up exactly in a
/// float.
constexpr int64_t kProbeThreads = 256;

Kernel make_probe_kernel(const DeviceProfile& profile, const WorkgroupLimits& limits) {
  Kernel kernel;
  kernel.module = &probe_module(limits.exchange);
  kernel.local_size = static_cast<uint32_t>(std::min(kProbeThreads, limits.max_threads));
  kernel.subgroup_size = profile.subgroup_size_control ? profile.subgroup_size : 0;
  kernel.binding_count = 1;
  kernel.specialization_count = kSubgroupSizeId + 1;
  kernel.specializations[kLocalSizeId] = kernel.local_size;
  kernel.specializations[kSubgroupSizeId] = profile.subgroup_size;
  return kernel;
}

}  // namespace

GuardedProfile::GuardedProfile(DeviceProfile profile) : given_(std::move(profile)) {
  if (denial(given_, Denied::shuffles) != nullptr) given_.subgroup_shuffle = false;
}

void GuardedProfile::distrust_subgroups(const std::string& reason) {
  std::call_once(distrusted_, [&] {
    without_subgroups_ = given_;
    without_subgroups_.subgroups = false;
    without_subgroups_.subgroup_fault = reason;
    current_.store(&without_subgroups_, std::memory_order_release);
  });
}

Status probe_subgroups(Backend& backend, const ProbeRunner& run) {
  const DeviceProfile& profile = backend.profile();
  if (!profile.subgroups) return {};
  if (const char* crash = denial(profile, Denied::subgroups)) {
    backend.distrust_subgroups(crash);
    return {};
  }
  if (!run) return {};

  DeviceProfile untuned = profile;
  untuned.tuning = {};  // Probe all operations: a later tuning may use some that this one does not.
  const WorkgroupLimits limits = workgroup_limits(untuned);
  const Kernel kernel = make_probe_kernel(profile, limits);
  const Result<PipelineHandle> pipeline = backend.pipeline(kernel);
  if (!pipeline.ok()) {
    backend.distrust_subgroups("the subgroup probe failed to build: " + pipeline.status().message());
    return {};
  }
  Dispatch dispatch{.kernel = &kernel, .strategy = "probe", .reason = "subgroups are checked before use"};
  dispatch.bindings[0] = {.role = "probe", .written = true};
  std::vector<uint32_t> words = make_questions(kernel.local_size);
  VKNORM_TRY(run(*pipeline, dispatch, words));
  const uint32_t lanes = limits.exchange == Exchange::shuffle ? profile.subgroup_size : 0;
  if (const auto fault = find_wrong_answer(words, lanes)) {
    backend.distrust_subgroups("the subgroup probe failed: " + *fault);
  }
  return {};
}

}  // namespace vknorm
