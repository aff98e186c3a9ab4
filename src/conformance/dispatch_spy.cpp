#include "conformance/dispatch_spy.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "shaders/constants.h"

namespace vknorm::conformance {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Whether the device has, and its tuning uses, the features that a module's or strategy's name stands for.
bool can_run(const DeviceProfile& profile, std::string_view name) {
  const bool lanes_are_known = profile.subgroup_size_control || profile.subgroup_size_verified;
  const bool sums = profile.subgroups && profile.tuning.subgroup_ops > 0;
  const bool shuffles =
      sums && profile.subgroup_shuffle && lanes_are_known && profile.tuning.subgroup_ops > 1;
  return (shuffles || !contains(name, "shuffle")) && (sums || !contains(name, "arithmetic")) &&
         (profile.storage_16bit || !contains(name, "_16bit"));
}

template <typename Require>
void check_limits(const DeviceProfile& profile, const SeenDispatch& dispatch, const Require& require) {
  const Kernel& kernel = dispatch.kernel;
  require(can_run(profile, kernel.module->name), "its module needs a feature that is off");
  require(profile.subgroups || contains(kernel.module->name, "shared"), "it is not the shared-memory path");
  require(kernel.local_size > 0 && kernel.local_size <= profile.max_invocations, "its local size is invalid");
  if (kernel.subgroup_size != 0) {
    require(profile.subgroup_size_control && kernel.subgroup_size == profile.subgroup_size,
            "it requires a subgroup size that cannot be required");
    require(kernel.local_size % kernel.subgroup_size == 0, "it has a partial subgroup");
    require(profile.max_workgroup_subgroups == 0 ||
                kernel.local_size / kernel.subgroup_size <= profile.max_workgroup_subgroups,
            "it has too many subgroups");
  }
  for (size_t axis = 0; axis < dispatch.grid.size(); ++axis) {
    require(dispatch.grid[axis] > 0 && dispatch.grid[axis] <= profile.max_grid[axis], "its grid is invalid");
  }
  require(kernel.binding_count <= profile.max_bindings, "it has too many bindings");
  for (const Binding& binding : dispatch.bindings) {
    const BufferRange& range = binding.range;
    const std::string name = std::string("the binding of ") + binding.role;
    require(range.handle != 0 && range.size > 0, name + " is empty");
    require(range.size <= profile.max_binding_bytes, name + " is too long");
    require(range.offset % profile.binding_alignment == 0, name + " is misaligned");
  }
}

}  // namespace

Status DispatchSpy::record(PipelineHandle pipeline, const Dispatch& dispatch) {
  const Binding* bindings = dispatch.bindings.data();
  seen_.push_back({*dispatch.kernel,
                   dispatch.strategy,
                   dispatch.grid,
                   {bindings, bindings + dispatch.kernel->binding_count},
                   dispatch.last,
                   dispatch.push_constants,
                   dispatch.reason});
  return target_.record(pipeline, dispatch);
}

std::string to_string(const std::vector<SeenDispatch>& dispatches) {
  const auto name_of = [](const SeenDispatch& seen) {
    return concat(seen.strategy, " (", seen.kernel.module->name, ")");
  };
  std::string text;
  for (const SeenDispatch& dispatch : dispatches) {
    const std::string name = name_of(dispatch);
    if (contains(text, name)) continue;
    const auto count = std::ranges::count(dispatches, name, name_of);
    text += (text.empty() ? "" : ", ") + name + (count > 1 ? concat(" x", count) : "");
  }
  return text.empty() ? "no dispatch" : text;
}

std::vector<std::string> limit_faults(const DeviceProfile& profile,
                                      const std::vector<SeenDispatch>& dispatches) {
  std::set<std::string> faults;
  for (const SeenDispatch& dispatch : dispatches) {
    const auto require = [&](bool holds, const std::string& fault) {
      if (!holds) faults.insert(dispatch.strategy + ": " + fault);
    };
    check_limits(profile, dispatch, require);
    require(dispatch.last == (&dispatch == &dispatches.back()), "its `last` flag is wrong");
  }
  return {faults.begin(), faults.end()};
}

bool has_norm_flag(const SeenDispatch& dispatch, uint32_t flag) {
  return dispatch.strategy.starts_with("norm") &&
         (dispatch.kernel.specializations[shader::kNormFlagsId] & flag) != 0;
}

std::vector<std::string> path_faults(const DeviceProfile& profile, const ExpectedPath& path,
                                     const std::vector<SeenDispatch>& dispatches) {
  std::vector<std::string> faults;
  const auto require_one = [&](const std::string& what, const auto& matches) {
    if (std::ranges::none_of(dispatches, matches)) faults.push_back("no dispatch " + what);
  };
  if (path.strategy != nullptr && can_run(profile, path.strategy)) {
    require_one(std::string("is ") + path.strategy,
                [&](const SeenDispatch& dispatch) { return dispatch.strategy == path.strategy; });
  }
  if (path.module != nullptr && can_run(profile, path.module)) {
    require_one(std::string("has a module named with ") + path.module, [&](const SeenDispatch& dispatch) {
      return contains(dispatch.kernel.module->name, path.module);
    });
  }
  if (path.norm_flag != 0) {
    require_one(concat("has the flag ", path.norm_flag),
                [&](const SeenDispatch& dispatch) { return has_norm_flag(dispatch, path.norm_flag); });
  }
  if (path.uses_grid_z) {
    require_one("uses the grid's Z", [](const SeenDispatch& dispatch) { return dispatch.grid[2] > 1; });
  }
  const auto count = std::ssize(dispatches);
  if (count < path.min_dispatches) faults.push_back(concat("fewer dispatches than ", path.min_dispatches));
  if (count > path.max_dispatches) faults.push_back(concat("more dispatches than ", path.max_dispatches));
  return faults;
}

}  // namespace vknorm::conformance
