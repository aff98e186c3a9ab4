#include "probe/probe.h"

#include <algorithm>

#include "base/errors.h"
#include "plan/common/pass.h"
#include "probe/answers.h"
#include "probe/deny_list.h"

namespace vknorm {
namespace {

/// Two of the widest subgroups, and few enough that their questions add up exactly in a float.
constexpr int64_t kProbeThreads = 256;

Kernel probe_kernel(const DeviceProfile& profile, const WorkgroupLimits& limits) {
  Kernel kernel;
  kernel.module = &probe_module(limits.exchange);
  kernel.local_size = static_cast<uint32_t>(std::min(kProbeThreads, limits.max_threads));
  kernel.subgroup_size = profile.subgroup_size_control ? profile.subgroup_size : 0;
  kernel.binding_count = 1;
  kernel.specialization_count = shader::kSubgroupSizeId + 1;
  kernel.specializations[shader::kLocalSizeId] = kernel.local_size;
  kernel.specializations[shader::kSubgroupSizeId] = profile.subgroup_size;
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
  untuned.tuning = {};  // A later tuning may use what this one does without.
  const WorkgroupLimits limits = workgroup_limits(untuned);
  const Kernel kernel = probe_kernel(profile, limits);
  const Result<PipelineHandle> pipeline = backend.pipeline(kernel);
  if (!pipeline.ok()) {
    backend.distrust_subgroups("the subgroup probe failed to build: " + pipeline.status().message());
    return {};
  }
  Dispatch dispatch{.kernel = &kernel, .strategy = "probe", .reason = "subgroups are checked before use"};
  dispatch.bindings[0] = {.role = "probe", .written = true};
  std::vector<uint32_t> words = probe_questions(kernel.local_size);
  VKNORM_TRY(run(*pipeline, dispatch, words));
  const uint32_t lanes = limits.exchange == Exchange::shuffle ? profile.subgroup_size : 0;
  if (const auto fault = wrong_probe_answer(words, lanes)) {
    backend.distrust_subgroups("the subgroup probe failed: " + *fault);
  }
  return {};
}

}  // namespace vknorm
