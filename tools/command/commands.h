// The subcommands. Each prints its findings, and returns the failure that main reports.
#pragma once

#include "command/request.h"
#include "vknorm/status.h"

namespace vknorm::command {

struct CheckRequest {
  DeviceOptions device;
  bool full = false;
  bool json = false;
};

struct TuneRequest {
  DeviceOptions device;
  std::string output;
  int seconds = 120;
  bool from_cautious = false;
};

Status check(const CheckRequest& request);
Status devices();
Status plan(const Request& request);
Status run(const Request& request);
Status tune(const TuneRequest& request);

}  // namespace vknorm::command
