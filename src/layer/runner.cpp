#include "layer/runner.h"

#include <algorithm>

#include "base/errors.h"
#include "plan/common/dispatches.h"

namespace vknorm {

/// One call on its way from a program to compiled pipelines.
class Runner::Planning {
 public:
  Planning(Runner& runner, const Program& program)
      : runner_(runner), program_(program), profile_(&runner.backend_->profile()) {}

  Status make_plan() { return plan_call(runner_.operation_, *profile_, program_, problem_, plan); }

  /// Checks the buffers, and if the scratch is too small, tries a plan that needs less. A host may have sized
  /// its scratch for its largest batch, but a smaller batch can ask for more in order to run faster.
  Status fit_into_memory() {
    Status lack = check_memory();
    if (lack.ok()) return lack;
    spares_scratch_ = true;
    return plan_again(Kernels::fitted).ok() && check_memory().ok() ? Status() : lack;
  }

  Status check_memory() const {
    if (plan.begin() == plan.end()) return {};
    for (const auto& [use, tensor] : program_.used_operands()) {
      if (tensor != nullptr && tensor->memory.handle == 0) return invalid(use->name, " has no buffer");
    }
    const uint64_t given = problem_.scratch.handle == 0 ? 0 : problem_.scratch.size;
    if (given >= plan.scratch_bytes) return {};
    return invalid("this call needs ", plan.scratch_bytes, " bytes of scratch, but was given ", given);
  }

  /// Keeps the plan's fitted kernels if the layer may still compile them, and otherwise plans for general
  /// ones.
  Status choose_kernels(bool may_defer) {
    if (runner_.fitted_.admit(plan, *profile_, may_defer)) return {};
    // A general kernel always binds both the output and the scratch. On a small device that may be
    // impossible, or change the scratch that was promised. The fitted kernels are then used after all.
    const uint64_t scratch_bytes = plan.scratch_bytes;
    const bool suits = plan_again(Kernels::general).ok() && plan.scratch_bytes == scratch_bytes;
    return suits ? Status() : plan_again(Kernels::fitted);
  }

  /// If a pipeline with subgroup operations fails to build, plans again for the shared-memory path, which
  /// needs the same scratch and has the same limits.
  Status compile_or_fall_back() {
    Status refusal = compile();
    const auto needs_subgroups = [](const Pass& pass) { return uses_subgroups(*pass.kernel.module); };
    if (refusal.ok() || std::ranges::none_of(plan, needs_subgroups)) return refusal;
    without_subgroups_.emplace(*profile_).subgroups = false;
    profile_ = &*without_subgroups_;
    VKNORM_TRY(plan_again(Kernels::fitted));
    VKNORM_TRY(choose_kernels(/*may_defer=*/false));
    VKNORM_TRY(compile());
    runner_.backend_->distrust_subgroups("a subgroup pipeline failed to build: " + refusal.message());
    return {};
  }

  Plan plan;
  std::array<PipelineHandle, Plan::kMaxPasses> pipelines{};  ///< One for each pass.

 private:
  enum class Kernels { fitted, general };

  Status plan_again(Kernels kernels) {
    std::construct_at(&problem_)->general = kernels == Kernels::general;
    problem_.spares_scratch = spares_scratch_;
    std::construct_at(&plan);
    return make_plan();
  }

  Status compile() {
    for (size_t index = 0; const Pass& pass : plan) {
      VKNORM_LET(pipeline, runner_.backend_->pipeline(pass.kernel));
      pipelines[index++] = pipeline;
    }
    return {};
  }

  Runner& runner_;
  const Program& program_;
  const DeviceProfile* profile_;
  std::optional<DeviceProfile> without_subgroups_;
  Problem problem_;
  bool spares_scratch_ = false;
};

Status Runner::prepare(const Program& program) {
  Planning planning(*this, program);
  VKNORM_TRY(planning.make_plan());
  VKNORM_TRY(planning.choose_kernels(/*may_defer=*/false));
  return planning.compile_or_fall_back();
}

Status Runner::record(Recorder& recorder, const Program& program) {
  if (backend_.get() != &recorder.backend()) {
    return invalid("the recorder belongs to another device than the one given to create_pipeline");
  }
  const DeviceProfile& profile = backend_->profile();
  // A thread never waits for the cache. If another has it, this one plans the call itself.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && latest_.note(profile, program)) return latest_.replay(recorder);

  // All that can fail comes before the first dispatch.
  Planning planning(*this, program);
  const Plan& plan = planning.plan;
  VKNORM_TRY(planning.make_plan());
  VKNORM_TRY(planning.fit_into_memory());
  VKNORM_TRY(planning.choose_kernels(/*may_defer=*/profile.records_each_run));
  const uint64_t checked_bytes = plan.scratch_bytes;
  VKNORM_TRY(planning.compile_or_fall_back());
  if (plan.scratch_bytes > checked_bytes) VKNORM_TRY(planning.check_memory());

  Dispatch dispatch;
  for (size_t index = 0; const Pass& pass : plan) {
    const PipelineHandle pipeline = planning.pipelines[index++];
    for (int64_t item = 0; item < pass.items.count;) {
      item = next_dispatch(profile, pass, item, dispatch);
      dispatch.last = item == pass.items.count && &pass + 1 == plan.end();
      if (lock) latest_.keep(pipeline, dispatch);
      VKNORM_TRY(recorder.record(pipeline, dispatch));
    }
  }
  return {};
}

}  // namespace vknorm
