#pragma once

#include <CLI/App.hpp>

#include "command/request.h"

namespace vknorm::command {

/// These declare a subcommand's arguments. Parsing fills `request`, and refuses an option that does not
/// apply to the operator.
void add_run_arguments(CLI::App& app, Request& request);
void add_plan_arguments(CLI::App& app, Request& request);

/// --device and --no-subgroups.
void add_device_options(CLI::App& app, DeviceOptions& device);

}  // namespace vknorm::command
