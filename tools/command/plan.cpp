#include <cinttypes>
#include <cstdio>

#include "command/commands.h"
#include "command/dry_run.h"
#include "command/inputs.h"
#include "command/report.h"

namespace vknorm::command {
namespace {

void print_dispatch(size_t number, const Dispatch& dispatch) {
  const Kernel& kernel = *dispatch.kernel;
  std::printf("\ndispatch %zu: %s\n", number, dispatch.strategy);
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
  if (Status status = inputs.open(request); !status.ok()) return status;
  const auto device = open_device(request.device);
  if (!device.ok()) return device.status();
  const DeviceProfile& profile = (*device)->profile();

  // The totals come first, and a refused call prints nothing.
  size_t count = 0;
  const auto scratch_bytes =
      dry_run(profile, request.operation, inputs.call(), [&](const Dispatch&) { ++count; });
  if (!scratch_bytes.ok()) return scratch_bytes.status();
  print_problem(stdout, profile, request.operation.op, inputs.call());
  std::printf("plan:     %zu dispatch%s, %" PRIu64 " bytes of scratch\n", count, count == 1 ? "" : "es",
              *scratch_bytes);
  size_t number = 0;
  return dry_run(profile, request.operation, inputs.call(),
                 [&](const Dispatch& dispatch) { print_dispatch(++number, dispatch); })
      .status();
}

}  // namespace vknorm::command
