// What `run` and `plan` both find out and print.
#pragma once

#include <cstdio>
#include <string>

#include "command/request.h"
#include "conformance/planning.h"

namespace vknorm::command {

/// Lays the operands out, and finds what the call would record, without buffers or pipelines.
Result<conformance::Planned> dry_run(const DeviceProfile& profile, const Request& request, Operands operands);

void print_problem(std::FILE* stream, const DeviceProfile& profile, Op op, const Operands& operands);

std::string count_dispatches(const conformance::Planned& planned);

}  // namespace vknorm::command
