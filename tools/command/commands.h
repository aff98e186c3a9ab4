// The subcommands. Each prints its findings, and returns the failure that main reports.
#pragma once

#include "command/request.h"
#include "vknorm/status.h"

namespace vknorm::command {

Status devices();
Status plan(const Request& request);
Status run(const Request& request);

}  // namespace vknorm::command
