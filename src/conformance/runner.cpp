#include "conformance/runner.h"

#include <algorithm>
#include <bit>
#include <sstream>
#include <utility>

#include "conformance/device_operands.h"
#include "conformance/placement.h"

namespace vknorm::conformance {
namespace {

using Faults = std::vector<std::string>;

void append(Faults& faults, const Faults& more) {
  faults.insert(faults.end(), more.begin(), more.end());
}

std::vector<float> if_loaded(const std::optional<Weights>& weights, const Values& values) {
  if (!weights || !weights->loaded) return {};
  return {values.begin(), values.end()};
}

void judge(const char* role, const Comparison& comparison, const Values& got, const Values& expected,
           Faults& faults) {
  if (comparison.ok()) return;
  std::ostringstream text;
  text.precision(9);
  text << comparison.wrong << " of the " << expected.size() << " values of " << role << " are wrong; number "
       << comparison.worst_index << " is " << got[comparison.worst_index] << " instead of "
       << expected[comparison.worst_index] << ", which is " << comparison.worst << " times the allowed error";
  faults.push_back(text.str());
}

void check_values(const Case& c, const Inputs& inputs, const Operands& operands, Report& report) {
  const Outputs expected = reference(c.operation, inputs);
  const Outputs& got = report.outputs;
  Faults& faults = report.faults;
  report.accuracy =
      compare_output(c.operation.op, c.shape, operands.output.type, got.output, expected.output);
  judge("output", report.accuracy, got.output, expected.output, faults);
  if (operands.sum) {
    judge("sum", compare_sum(operands.sum->type, got.sum, expected.sum), got.sum, expected.sum, faults);
  }
  if (c.mean) judge("mean", compare_statistics(got.mean, expected.mean), got.mean, expected.mean, faults);
  if (c.rstd) judge("rstd", compare_statistics(got.rstd, expected.rstd), got.rstd, expected.rstd, faults);

  // A reference of NaNs would agree with anything.
  const size_t unspecified = report.accuracy.unspecified;
  const bool poisoned = c.data == Data::nan || c.data == Data::infinity;
  if (poisoned ? unspecified == 0 || unspecified == got.output.size() : unspecified > 0) {
    faults.push_back("the reference leaves " + std::to_string(unspecified) + " values unjudged");
  }
}

Status execute(CommandList& commands, DeviceOperands& memory, const Inputs& inputs) {
  if (Status status = memory.upload(inputs); !status.ok()) return status;
  if (Status status = commands.submit(); !status.ok()) return status;
  return memory.download();
}

/// Leaves the scratch full of results that look valid and belong to other data.
Status mislead_scratch(CommandList& commands, DeviceOperands& memory, Inputs inputs) {
  for (double& value : inputs.input) value = 1 - value / 2;
  return execute(commands, memory, inputs);
}

Status check_resubmissions(CommandList& commands, DeviceOperands& memory, const Inputs& inputs, int count,
                           Report& report) {
  for (int repeat = 0; repeat < count; ++repeat) {
    if (report.scratch_bytes > 0) {
      if (Status status = mislead_scratch(commands, memory, inputs); !status.ok()) return status;
    }
    if (Status status = execute(commands, memory, inputs); !status.ok()) return status;
    if (!same_bits(memory.outputs(), report.outputs)) {
      report.faults.push_back("submission " + std::to_string(repeat + 2) + " gave other bits than the first");
      break;
    }
  }
  return {};
}

Result<Report> run_layer(Device& device, const Layer& layer, const Case& c, const Inputs& inputs,
                         int submissions) {
  const Result<uint64_t> scratch_bytes = layer.scratch_bytes(device.profile(), place_operands(c));
  if (!scratch_bytes.ok()) return scratch_bytes.status();
  Result<DeviceOperands> memory = DeviceOperands::create(device, c, *scratch_bytes);
  if (!memory.ok()) return memory.status();
  const Result<std::unique_ptr<CommandList>> commands = device.create_command_list();
  if (!commands.ok()) return commands.status();

  DispatchSpy spy(**commands);
  if (Status status = layer.forward(spy, memory->operands()); !status.ok()) return status;
  if (Status status = execute(**commands, *memory, inputs); !status.ok()) return status;

  Report report{memory->stray_writes(), {}, memory->outputs(), spy.seen(), *scratch_bytes};
  check_values(c, inputs, memory->operands(), report);
  append(report.faults, limit_faults(device.profile(), spy.seen()));
  append(report.faults, path_faults(device.profile(), c.path, spy.seen()));
  if (Status status = check_resubmissions(**commands, *memory, inputs, submissions - 1, report);
      !status.ok()) {
    return status;
  }
  return report;
}

}  // namespace

Result<Layer> ready_layer(const std::shared_ptr<Backend>& backend, const Case& c, const Inputs& inputs) {
  Layer layer = make_layer(c.operation);
  Status status =
      layer.load_weights(c.signs ? if_loaded(c.signs, inputs.signs) : if_loaded(c.weight, inputs.weight),
                         if_loaded(c.bias, inputs.bias));
  if (status.ok()) status = layer.create_pipeline(backend);
  if (!status.ok()) return status;
  return layer;
}

Result<Report> run_case(Device& device, const Case& c, const Inputs& inputs, int submissions) {
  const Result<DeviceProfile> profile = narrow(device.profile(), c.device);
  if (!profile.ok()) return profile.status();
  const Result<std::shared_ptr<Device>> narrowed = device.with_profile(*profile);
  if (!narrowed.ok()) return narrowed.status();
  const Result<Layer> layer = ready_layer(*narrowed, c, inputs);
  if (!layer.ok()) return layer.status();
  Result<Report> report = run_layer(**narrowed, *layer, c, inputs, submissions);
  // A pipeline that failed to build must not go unreported because the fallback was right.
  const std::string& fault = (*narrowed)->profile().subgroup_fault;
  if (!fault.empty()) device.distrust_subgroups(fault);
  return report;
}

Result<Report> run_case(Device& device, const Case& c) {
  return run_case(device, c, make_inputs(c));
}

bool same_bits(const Values& a, const Values& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](double x, double y) {
    return std::bit_cast<uint64_t>(x) == std::bit_cast<uint64_t>(y);
  });
}

bool same_bits(const Outputs& a, const Outputs& b) {
  return same_bits(a.output, b.output) && same_bits(a.sum, b.sum) && same_bits(a.mean, b.mean) &&
         same_bits(a.rstd, b.rstd);
}

}  // namespace vknorm::conformance
