// Every kernel variant in the build is reached by a case. A new module, pass, flag or specialization that no
// case reaches fails here.
#include <bit>
#include <map>
#include <set>

#include "plan/common/pass.h"
#include "planner/invented_device.h"
#include "shaders.inc"

namespace vknorm::testing {
namespace {

using Names = std::set<std::string>;

std::vector<SeenDispatch> dispatches_of(const std::vector<Case>& cases) {
  std::vector<SeenDispatch> all;
  for (const Case& c : cases) {
    const Result<Planned> planned = plan_case(desktop_gpu(), c);
    EXPECT_TRUE(succeeded(planned.status())) << c.name;
    if (planned.ok()) all.insert(all.end(), planned->dispatches.begin(), planned->dispatches.end());
  }
  return all;
}

std::string family_of(const SeenDispatch& dispatch) {
  return dispatch.strategy.substr(0, dispatch.strategy.find('/'));
}

TEST(Variants, QuickCasesReachEveryModuleAndAllThatTheTableDoesInIt) {
  // The probe's modules are run by tests/vulkan, and `stream` is the benchmarks'.
  Names built;
  for (const ShaderModule* module : embedded::all) {
    const std::string name = module->name;
    if (!name.starts_with("probe") && name != "stream") built.insert(name);
  }
  const auto strategies_by_module = [](const std::vector<Case>& cases) {
    std::map<std::string, Names> reached;
    for (const SeenDispatch& dispatch : dispatches_of(cases)) {
      reached[dispatch.kernel.module->name].insert(dispatch.strategy);
    }
    return reached;
  };
  const auto quick = strategies_by_module(quick_cases(desktop_gpu()));
  Names modules;
  for (const auto& entry : quick) modules.insert(entry.first);
  EXPECT_EQ(modules, built);
  EXPECT_EQ(quick, strategies_by_module(all_cases()));
}

TEST(Variants, EverySpecializationConstantVaries) {
  std::map<std::pair<std::string, uint32_t>, std::set<uint32_t>> values;
  for (const SeenDispatch& dispatch : dispatches_of(all_cases())) {
    const bool norm = family_of(dispatch) == "norm";
    for (uint32_t id = 0; id < dispatch.kernel.specialization_count; ++id) {
      // What follows the slots is data, which the next test looks at.
      if (id >= slot_id(dispatch.kernel.specializations[shader::kSlotCountId])) break;
      if (!norm && id >= shader::kHadamardIdCount && id < shader::kFirstSlotId) continue;
      // One piece of code reads every slot.
      const uint32_t alike = id < shader::kFirstSlotId
                                 ? id
                                 : shader::kFirstSlotId + (id - shader::kFirstSlotId) % shader::kIdsPerSlot;
      values[{family_of(dispatch), alike}].insert(dispatch.kernel.specializations[id]);
    }
  }
  for (const auto& [constant, seen] : values) {
    const auto& [family, id] = constant;
    if (id == shader::kSubgroupSizeId) continue;  // It varies between drivers.
    if (id >= shader::kQuantitiesId && id <= shader::kQuantitiesId + shader::kFactor / 4 && family != "norm")
      continue;  // Of these, a transform has only its scale.
    if (id >= shader::kFirstOwnId - 2 && id < shader::kFirstOwnId && family != "norm")
      continue;  // Quantities of norms alone.
    EXPECT_GT(seen.size(), 1U) << "constant " << id << " of the " << family << " kernel";
  }
}

TEST(Variants, EveryStepIsReachedAndSoIsABakedStride) {
  std::set<uint32_t> steps;
  bool baked = false;
  for (const SeenDispatch& dispatch : dispatches_of(all_cases())) {
    const auto& constants = dispatch.kernel.specializations;
    if (family_of(dispatch) != "norm" || constants[shader::kSlotCountId] == 0) continue;
    baked |= constants[shader::kStepsId] > slot_id(constants[shader::kSlotCountId]);
    for (uint32_t id = constants[shader::kStepsId]; id < dispatch.kernel.specialization_count; id += 2)
      steps.insert(constants[id] & 255);
  }
  EXPECT_TRUE(baked);
  // The public operands cannot write the later kinds, which the plugin's tests reach.
  for (uint32_t step = shader::kAddStep; step <= shader::kLeakyReluStep; ++step)
    EXPECT_TRUE(steps.contains(step)) << step;
  for (const ActivationKind& kind : kActivations)
    EXPECT_TRUE(kind.step == shader::kNoStep || steps.contains(kind.step)) << kind.name;
}

TEST(Variants, EveryFlagAccessAndTypeIsReachedOnBothPaths) {
  for (const bool subgroups : {true, false}) {
    SCOPED_TRACE(subgroups ? "with subgroups" : "without subgroups");
    std::vector<Case> cases = all_cases();
    std::erase_if(cases, [&](const Case& c) { return c.device.subgroups != subgroups; });
    uint32_t flags = 0;
    std::set<std::pair<uint32_t, uint32_t>> moves;
    for (const SeenDispatch& dispatch : dispatches_of(cases)) {
      const auto& constants = dispatch.kernel.specializations;
      if (family_of(dispatch) == "norm") flags |= constants[shader::kNormFlagsId];
      const uint32_t format =
          constants[shader::kSlotCountId] > shader::kOutput ? constants[slot_id(shader::kOutput)] : 0;
      moves.emplace(format >> 8 * shader::kAccessField & 255, format >> 8 * shader::kTypeField & 255);
    }
    EXPECT_TRUE(flags >= shader::kHoldsBlocks && std::has_single_bit(flags + 1)) << "flags " << flags;
    for (const uint32_t type : {shader::kF32, shader::kF16, shader::kBf16}) {
      for (const uint32_t access : {shader::kScalars, shader::kStrided, shader::kVector, shader::kPair}) {
        EXPECT_EQ(moves.contains({access, type}), access != shader::kPair || type != shader::kF32)
            << "access " << access << " of type " << type;
      }
    }
  }
}

}  // namespace
}  // namespace vknorm::testing
