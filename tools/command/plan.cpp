#include <cinttypes>
#include <cstdio>

#include "base/errors.h"
#include "command/commands.h"
#include "command/inputs.h"
#include "command/report.h"

namespace vknorm::command {
namespace {

void print_dispatch(size_t number, const conformance::SeenDispatch& dispatch) {
  const Kernel& kernel = dispatch.kernel;
  std::printf("\ndispatch %zu: %s\n", number, dispatch.strategy.c_str());
  std::printf("  reason:     %s\n", dispatch.reason);
  std::printf("  module:     %s\n", kernel.module->name);
  std::printf("  local size: %u", kernel.local_size);
  if (kernel.subgroup_size != 0) std::printf(", in subgroups of %u", kernel.subgroup_size);
  std::printf("\n  grid:       %u x %u x %u\n", dispatch.grid[0], dispatch.grid[1], dispatch.grid[2]);
  for (uint32_t index = 0; index < kernel.binding_count; ++index) {
    const Binding& binding = dispatch.bindings[index];
    std::printf("  binding %u:  %s, %s, %" PRIu64 " bytes at %" PRIu64 "\n", index, binding.role,
                binding.written ? "written" : "read", binding.range.size, binding.range.offset);
  }
}

}  // namespace

Status plan(const Request& request) {
  Inputs inputs;
  VKNORM_TRY(inputs.open(request));
  const auto device = open_device(request.device);
  if (!device.ok()) return device.status();
  const DeviceProfile& profile = (*device)->profile();
  const auto planned = dry_run(profile, request, inputs.operands());
  if (!planned.ok()) return planned.status();

  print_problem(stdout, profile, request.operation.op, inputs.operands());
  std::printf("plan:     %s, %" PRIu64 " bytes of scratch\n", count_dispatches(*planned).c_str(),
              planned->scratch_bytes);
  size_t number = 0;
  for (const auto& dispatch : planned->dispatches) print_dispatch(++number, dispatch);
  return {};
}

}  // namespace vknorm::command
