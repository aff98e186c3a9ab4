// Chooses the cases of a quick `vknorm check` by greedy set cover. Each case covers some features, such as
// "rmsnorm of f16", and the case with the most uncovered features for its cost is taken next.
#include <algorithm>
#include <set>

#include "conformance/planning.h"
#include "conformance/table.h"
#include "shaders/constants.h"

namespace vknorm::conformance {
namespace {

using Features = std::set<std::string>;

/// Running and judging this many elements takes about as long as a software driver compiles one pipeline.
constexpr double kElementsPerPipeline = 200000;

void add_if(Features& features, const std::string& prefix,
            std::initializer_list<std::pair<const char*, bool>> candidates) {
  for (const auto& [name, present] : candidates) {
    if (present) features.insert(prefix + name);
  }
}

void add_storage(const Case& c, Features& features) {
  const Op op = c.operation.op;
  features.insert(std::string(to_string(op)) + " of " + to_string(c.input.type));
  features.insert(std::string(to_string(c.input.type)) + " to " + to_string(c.output.type));
  const Layout& layout = c.input.layout;
  add_if(features, op == Op::fwht ? "fwht " : (operator_of(op).has(Trait::axis) ? "row " : "channel "),
         {{"packed", layout.packed_axis >= 0},
          {"transposed", layout.fastest_axis >= 0},
          {"padded", layout.padded_axis >= 0},
          {"stepped", layout.step != 1},
          {"shifted", layout.offset != 0 || layout.range_offset != 0},
          {"in place", c.output_place != Place::own},
          {"by words", c.input.type != DType::f32 && !c.device.storage_16bit},
          {"over bindings", c.device.max_binding_bytes != 0},
          {"over the grid", c.path.uses_grid_z}});
}

void add_options(const Case& c, Features& features) {
  const Operation& operation = c.operation;
  for (const auto& [name, operand] : c.operands) {
    features.insert(std::string(name) + (operand.loaded ? " loaded" : " given"));
  }
  for (const Parameter& parameter : kParameters) {
    const auto is_set = [&](auto field) { return operation.*field != Operation{}.*field; };
    if (std::visit(is_set, parameter.field)) features.insert(parameter.name);
  }
  features.insert("activation " + std::to_string(static_cast<int>(operation.activation)));
  features.insert("order " + std::to_string(operation.order));
  features.insert("data " + std::to_string(static_cast<int>(c.data)));
  const Narrowing& device = c.device;
  const bool as_it_is = device.subgroups && device.shuffle && device.storage_16bit && device.max_grid == 0 &&
                        device.max_binding_bytes == 0 && device.base_tuning == BaseTuning::device;
  add_if(features, to_string(operation.op),
         {{" as a user runs it", as_it_is && element_count(c.shape) >= 2048}});
  add_if(features, "",
         {{"rotation", operation.rotate > 32},
          {"blocks", operation.block > 1},
          {"statistics only", c.statistics_only},
          {"escape", c.device.tuning.ends_with("polls=0")},
          {"smallest workgroups", c.device.smallest_workgroups},
          {"GPU tuning", c.device.base_tuning == BaseTuning::gpu}});
}

struct Candidate {
  size_t index;
  Features new_features;
  double cost;

  double worth() const { return static_cast<double>(new_features.size()) / cost; }
};

Candidate describe(const DeviceProfile& device, size_t index) {
  const Case& c = all_cases()[index];
  Candidate candidate{index, {}, 1 + static_cast<double>(element_count(c.shape)) / kElementsPerPipeline};
  const Result<Planned> planned = plan_case(device, c);
  if (!planned.ok()) return candidate;
  add_storage(c, candidate.new_features);
  add_options(c, candidate.new_features);
  const std::vector<SeenDispatch>& dispatches = planned->dispatches;
  for (size_t at = 0; at < dispatches.size(); ++at) {
    candidate.new_features.insert(dispatches[at].strategy + " in " + dispatches[at].kernel.module->name);
    if (has_norm_flag(dispatches[at], shader::kGeneral)) {
      candidate.new_features.insert(dispatches[at].strategy + " of any size");
    } else if (has_norm_flag(dispatches[at], shader::kTakesLaps)) {
      candidate.new_features.insert(dispatches[at].strategy + " in laps");
    }
    if (at == 0 || dispatches[at].kernel == dispatches[at - 1].kernel) continue;
    candidate.cost += 1;
    candidate.new_features.insert(std::string(to_string(c.operation.op)) + " in several passes");
  }
  return candidate;
}

}  // namespace

std::vector<Case> quick_cases(const DeviceProfile& device) {
  std::vector<Candidate> candidates;
  for (size_t index = 0; index < all_cases().size(); ++index) candidates.push_back(describe(device, index));

  std::set<size_t> chosen;
  for (;;) {
    const Candidate best = *std::ranges::max_element(candidates, {}, &Candidate::worth);
    if (best.new_features.empty()) break;
    chosen.insert(best.index);
    for (Candidate& candidate : candidates) {
      for (const std::string& feature : best.new_features) candidate.new_features.erase(feature);
    }
  }
  std::vector<Case> cases;
  for (const size_t index : chosen) cases.push_back(all_cases()[index]);
  return cases;
}

}  // namespace vknorm::conformance
