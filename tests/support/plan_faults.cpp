#include "support/plan_faults.h"

#include <algorithm>
#include <bit>
#include <set>

#include "host/device_call.h"
#include "shaders/constants.h"
#include "support/spirv_facts.h"

namespace vknorm::testing {
namespace {

using conformance::Planned;
using conformance::SeenDispatch;
using Faults = std::vector<std::string>;

/// The butterfly stages that are left to registers, but that no window brings there.
uint32_t missed_stages(const Kernel& kernel) {
  const auto& constants = kernel.specializations;
  const uint32_t paired = constants[shader::kPairedId];
  const uint32_t window_mask = (1U << constants[shader::kWindowBitsId]) - 1;
  uint32_t missed = constants[shader::kQuadStagesId] >> paired;
  // Threads that hold an order read their partners in other subgroups.
  if (!std::has_single_bit(constants[shader::kQuadsId]) && constants[shader::kShuffleStagesId] != 0)
    missed &= ~(kernel.local_size - constants[shader::kSubgroupSizeId]);
  for (uint32_t done = 0; done <= constants[shader::kExchangesId]; ++done) {
    missed &= ~(window_mask << ((constants[shader::kWindowsId] >> (4 * done)) & 15));
  }
  return missed;
}

void check_kernel(const DeviceProfile& profile, const Kernel& kernel, Faults& faults) {
#ifdef __SANITIZE_ADDRESS__
  // Specializing them all would take minutes, and the plain build does.
  static uint32_t count = 0;
  if (++count % 32 != 0) return;
#endif
  const auto require = [&](bool holds, const char* fault) {
    if (!holds) faults.push_back(std::string(kernel.module->name) + " " + fault);
  };
  const SpirvFacts facts = spirv_facts(kernel);
  const bool lanes_are_known =
      (profile.subgroup_size_control || profile.subgroup_size_verified) && profile.subgroup_size > 0;
  require(profile.subgroups || (facts.vulkan_1_0 && !facts.subgroups), "needs subgroups or Vulkan 1.1");
  require(!facts.shuffles || (profile.subgroup_shuffle && lanes_are_known), "shuffles among unknown lanes");
  require(kernel.specializations[shader::kShuffleStagesId] < (facts.shuffles ? profile.subgroup_size : 1),
          "shuffles with a thread outside its subgroup");
  require(missed_stages(kernel) == 0, "leaves out a stage of its transform");
  require(!facts.storage_16bit || profile.storage_16bit, "needs 16-bit storage");
  require(!facts.other_capabilities, "needs a capability that no profile has");
  require(facts.shared_bytes <= profile.max_shared_bytes, "needs too much shared memory");
  require((facts.aliased_bindings & facts.unaliased_bindings) == 0,
          "uses memory that it writes without declaring it Aliased");
  require(facts.local_size == kernel.local_size, "has another local size than its kernel");
  require(facts.binding_count == kernel.binding_count, "has other bindings than its kernel");
  require(kernel.local_size % std::max(profile.subgroup_size, 1U) == 0, "has a partial subgroup");
}

/// A binding may reach from the aligned offset before its operand to the end of its last 16 bytes.
bool lies_within(const BufferRange& bound, const std::vector<BufferRange>& ranges, uint64_t alignment) {
  alignment = std::max<uint64_t>(alignment, 16);
  return std::any_of(ranges.begin(), ranges.end(), [&](const BufferRange& range) {
    return bound.handle == range.handle && bound.offset >= range.offset / alignment * alignment &&
           bound.offset + bound.size <= (range.offset + range.size + 15) / 16 * 16;
  });
}

void check_bindings(const DeviceProfile& profile, const Planned& planned, Faults& faults) {
  const Operands& operands = planned.operands;
  std::vector<BufferRange> written = {operands.scratch};
  std::vector<BufferRange> read = planned.uploads;
  read.push_back(operands.scratch);
  for (const auto& [name, role, tensor] : tensors_of(operands)) {
    read.push_back(tensor.memory);
    if (is_written(role)) written.push_back(tensor.memory);
  }
  for (const SeenDispatch& dispatch : planned.dispatches) {
    for (const Binding& binding : dispatch.bindings) {
      if (lies_within(binding.range, binding.written ? written : read, profile.binding_alignment)) continue;
      faults.push_back(dispatch.strategy + " binds " + std::to_string(binding.range.size) + " bytes at " +
                       std::to_string(binding.range.offset) + " as " + binding.role +
                       ", which lie outside it");
      return;
    }
  }
}

/// A general kernel that needs no scratch gets the output's range for it, under the output's role.
void check_written_memory_is_bound_once(const SeenDispatch& dispatch, Faults& faults) {
  for (const Binding& written : dispatch.bindings) {
    for (const Binding& other : dispatch.bindings) {
      if (written.written && written.role != other.role && written.range.handle == other.range.handle &&
          written.range.offset == other.range.offset && written.range.size == other.range.size)
        faults.push_back(dispatch.strategy + " binds " + written.role + " again as " + other.role);
    }
  }
}

template <typename Require>
void check_limits(const DeviceProfile& profile, const SeenDispatch& dispatch, const Require& require) {
  const Kernel& kernel = dispatch.kernel;
  require(conformance::can_run(profile, kernel.module->name), "its module needs a feature that is off");
  require(profile.subgroups || std::string_view(kernel.module->name).find("shared") != std::string_view::npos,
          "it is not the shared-memory path");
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

Faults plan_faults(const DeviceProfile& profile, const Planned& planned) {
  Faults faults = limit_faults(profile, planned.dispatches);
  const Kernel* checked = nullptr;
  for (const SeenDispatch& dispatch : planned.dispatches) {
    if (checked == nullptr || !(*checked == dispatch.kernel)) check_kernel(profile, dispatch.kernel, faults);
    checked = &dispatch.kernel;
    check_written_memory_is_bound_once(dispatch, faults);
  }
  check_bindings(profile, planned, faults);
  return faults;
}

}  // namespace vknorm::testing
