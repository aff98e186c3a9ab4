#include "conformance/dispatch_spy.h"

#include <algorithm>

#include "base/errors.h"
#include "shaders/constants.h"

namespace vknorm::conformance {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace

bool can_run(const DeviceProfile& profile, std::string_view name) {
  const bool lanes_are_known = profile.subgroup_size_control || profile.subgroup_size_verified;
  const bool sums = profile.subgroups && profile.tuning.subgroup_ops > 0;
  const bool shuffles =
      sums && profile.subgroup_shuffle && lanes_are_known && profile.tuning.subgroup_ops > 1;
  return (shuffles || !contains(name, "shuffle")) && (sums || !contains(name, "arithmetic")) &&
         (profile.storage_16bit || !contains(name, "_16bit"));
}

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
