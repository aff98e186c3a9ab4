#include "command/report.h"

#include "base/errors.h"
#include "host/device_call.h"

namespace vknorm::command {

Result<conformance::Planned> dry_run(const DeviceProfile& profile, const Request& request,
                                     Operands operands) {
  const auto device = std::make_shared<conformance::PaperDevice>(profile);
  Layer layer = make_layer(request.operation);
  VKNORM_TRY(layer.create_pipeline(device));
  VKNORM_TRY(lay_out(layer, profile, operands, request.out_axes));
  conformance::DispatchSpy spy(*device);
  VKNORM_TRY(layer.forward(spy, operands));
  return conformance::Planned{spy.seen(), operands.scratch.size, operands};
}

void print_problem(std::FILE* stream, const DeviceProfile& profile, Op op, const Operands& operands) {
  std::fprintf(stream, "device:   %s, %s\n", profile.name.c_str(), profile.driver.c_str());
  if (!profile.subgroup_fault.empty()) {
    std::fprintf(stream, "warning:  subgroups are not used, because %s\n", profile.subgroup_fault.c_str());
  }
  std::fprintf(stream, "problem:  %s of %s, %s to %s\n", to_string(op),
               to_string(operands.input.shape).c_str(), to_string(operands.input.type),
               operands.statistics_only ? "statistics" : to_string(operands.output.type));
}

std::string count_dispatches(const conformance::Planned& planned) {
  const size_t count = planned.dispatches.size();
  return std::to_string(count) + (count == 1 ? " dispatch" : " dispatches");
}

}  // namespace vknorm::command
