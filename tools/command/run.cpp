#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "command/commands.h"
#include "command/dry_run.h"
#include "command/inputs.h"
#include "command/output_files.h"
#include "command/report.h"
#include "command/verify.h"

namespace vknorm::command {
namespace {

/// Such as "norm/whole in norm_subgroup (1 dispatch)", or the reason that the call is refused.
Result<std::string> describe_path(const DeviceProfile& profile, const Request& request,
                                  const HostCall& call) {
  std::vector<std::string> steps;
  size_t count = 0;
  const auto planned = dry_run(profile, request.operation, call, [&](const Dispatch& dispatch) {
    const std::string step = std::string(dispatch.strategy) + " in " + dispatch.kernel->module->name;
    if (std::ranges::count(steps, step) == 0) steps.push_back(step);
    ++count;
  });
  if (!planned.ok()) return planned.status();
  if (count == 0) return std::string("none, as the tensor is empty");
  std::string path;
  for (const std::string& step : steps) path += (path.empty() ? "" : ", then ") + step;
  return path + " (" + std::to_string(count) + (count == 1 ? " dispatch)" : " dispatches)");
}

Result<HostResults> compute(const std::shared_ptr<Device>& device, const Request& request, Inputs& inputs) {
  if (Status status = inputs.load(); !status.ok()) return status;
  Layer layer = conformance::make_layer(request.operation);
  if (Status status = layer.create_pipeline(device); !status.ok()) return status;
  return vknorm::run(*device, layer, inputs.call());
}

Status add_outputs(OutputFiles& files, const Request& request) {
  for (const Path* path : {&request.output, &request.sum_out, &request.mean_out, &request.rstd_out}) {
    if (!*path) continue;
    if (Status status = files.add(**path); !status.ok()) return status;
  }
  return {};
}

/// In the order of add_outputs.
std::vector<const HostTensor*> tensors_of(const HostResults& results) {
  std::vector<const HostTensor*> tensors{&results.output};
  for (const auto* tensor : {&results.sum, &results.mean, &results.rstd}) {
    if (*tensor) tensors.push_back(&**tensor);
  }
  return tensors;
}

}  // namespace

Status run(const Request& request) {
  Inputs inputs;
  if (Status status = inputs.open(request); !status.ok()) return status;
  OutputFiles files;
  if (Status status = add_outputs(files, request); !status.ok()) return status;
  const auto device = open_device(request.device);
  if (!device.ok()) return device.status();
  const auto path = describe_path((*device)->profile(), request, inputs.call());
  if (!path.ok()) return path.status();
  const auto results = compute(*device, request, inputs);
  if (!results.ok()) return results.status();

  std::FILE* report = files.includes_stdout() ? stderr : stdout;
  print_problem(report, (*device)->profile(), request.operation.op, inputs.call());
  std::fprintf(report, "path:     %s\n", path->c_str());
  if (results->microseconds)
    std::fprintf(report, "time:     %.1f us on the device\n", *results->microseconds);
  if (request.verify) {
    if (Status status = verify(report, request.operation, inputs.call(), *results); !status.ok())
      return status;
  }
  if (request.compare) {
    Status status = compare(report, request.operation.op, results->output, *request.compare);
    if (!status.ok()) return status;
  }
  return files.commit(tensors_of(*results));
}

}  // namespace vknorm::command
