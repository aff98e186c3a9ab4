#include "conformance/runner.h"

#include <algorithm>
#include <bit>
#include <iomanip>
#include <iterator>

#include "base/errors.h"
#include "conformance/device_operands.h"
#include "conformance/placement.h"

namespace vknorm::conformance {
namespace {

void check_values(const Case& c, const Outputs& expected, const Operands& operands, Report& report) {
  for (const auto& [name, role, tensor] : tensors_of(operands)) {
    if (!is_written(role)) continue;
    Values got = report.outputs.*Outputs::field(name);
    for (size_t at = 0; c.flushed_results && tensor.type == DType::f16 && at < got.size(); ++at) {
      if (got[at] == 0) got[at] = std::clamp((expected.*Outputs::field(name))[at], -0x1p-14, 0x1p-14);
    }
    const Comparison comparison = compare_result(c.operation.op, name, tensor, got, expected);
    if (role == Role::output) report.accuracy = comparison;
    if (comparison.ok()) continue;
    const size_t worst = comparison.worst_index;
    report.faults.push_back(concat(std::setprecision(9), comparison.wrong, " of the ", got.size(),
                                   " values of ", name, " are wrong; number ", worst, " is ", got[worst],
                                   " instead of ", (expected.*Outputs::field(name))[worst], ", which is ",
                                   comparison.worst, " times the allowed error"));
  }
}

Result<Report> run_layer(Device& device, const Layer& layer, const Case& c, const Inputs& inputs,
                         int submissions) {
  VKNORM_LET(scratch_bytes, layer.scratch_bytes(device.profile(), place_operands(c)));
  VKNORM_LET(memory, DeviceOperands::create(device, c, scratch_bytes));
  VKNORM_LET(commands, device.create_command_list());

  const Outputs expected = reference(c.operation, inputs);
  memory.expect(expected);
  DispatchSpy spy(*commands);
  VKNORM_TRY(layer.forward(spy, memory.operands()));
  const auto execute = [&](const Inputs& values) {
    VKNORM_TRY(memory.upload(values));
    VKNORM_TRY(commands->submit());
    return memory.download();
  };
  VKNORM_TRY(execute(inputs));

  Report report{memory.stray_writes(), {}, memory.outputs(), spy.seen(), scratch_bytes};
  check_values(c, expected, memory.operands(), report);
  std::ranges::move(path_faults(device.profile(), c.path, spy.seen()), std::back_inserter(report.faults));
  for (int submission = 2; submission <= submissions; ++submission) {
    if (scratch_bytes > 0) {
      // A run on other data fills the scratch with results that look valid, but must not be used.
      Inputs other = inputs;
      for (double& value : other.input) value = 1 - value / 2;
      VKNORM_TRY(execute(other));
    }
    VKNORM_TRY(execute(inputs));
    if (same_bits(memory.outputs(), report.outputs)) continue;
    report.faults.push_back(concat("submission ", submission, " gave other bits than the first"));
    break;
  }
  return report;
}

}  // namespace

Result<Layer> ready_layer(const std::shared_ptr<Backend>& backend, const Case& c, const Inputs& inputs) {
  const auto if_loaded = [&](std::string_view name) {
    return c.loads(name) ? std::vector<float>(inputs.get(name).begin(), inputs.get(name).end())
                         : std::vector<float>();
  };
  Layer layer = make_layer(c.operation);
  VKNORM_TRY(layer.load_weights(if_loaded(c.has("signs") ? "signs" : "weight"), if_loaded("bias")));
  VKNORM_TRY(layer.create_pipeline(backend));
  return layer;
}

Result<Report> run_case(Device& device, const Case& c, const Inputs& inputs, int submissions) {
  VKNORM_LET(profile, narrow(device.profile(), c.device));
  VKNORM_LET(narrowed, device.with_profile(profile));
  VKNORM_LET(layer, ready_layer(narrowed, c, inputs));
  Result<Report> report = run_layer(*narrowed, layer, c, inputs, submissions);
  // If a subgroup pipeline failed to build, the fallback gave right results. Tell the caller's device, so
  // that the failure is still reported.
  const std::string& fault = narrowed->profile().subgroup_fault;
  if (!fault.empty()) device.distrust_subgroups(fault);
  return report;
}

Result<Report> run_case(Device& device, const Case& c) {
  return run_case(device, c, make_inputs(c));
}

bool same_bits(const Values& a, const Values& b) {
  const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
  return std::ranges::equal(a, b, {}, bits, bits);
}

bool same_bits(const Outputs& a, const Outputs& b) {
  return same_bits(a.output, b.output) && std::ranges::all_of(kOperands, [&](const OperandKind& kind) {
           return !is_written(kind.role) ||
                  same_bits(a.*Outputs::field(kind.name), b.*Outputs::field(kind.name));
         });
}

}  // namespace vknorm::conformance
