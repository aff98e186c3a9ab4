#include <cstdio>
#include <string>
#include <vector>

#include "base/errors.h"
#include "command/commands.h"
#include "command/dry_run.h"
#include "command/inputs.h"
#include "command/output_files.h"
#include "command/report.h"
#include "command/verify.h"

namespace vknorm::command {
namespace {

Result<HostResults> compute(const std::shared_ptr<Device>& device, const Request& request, Inputs& inputs) {
  VKNORM_TRY(inputs.load());
  Layer layer = conformance::make_layer(request.operation);
  VKNORM_TRY(layer.create_pipeline(device));
  return vknorm::run(*device, layer, inputs.call());
}

Status add_outputs(OutputFiles& files, const Request& request) {
  for (const Path* path : {&request.output, &request.sum_out, &request.mean_out, &request.rstd_out}) {
    if (!*path) continue;
    VKNORM_TRY(files.add(**path));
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
  VKNORM_TRY(inputs.open(request));
  OutputFiles files;
  VKNORM_TRY(add_outputs(files, request));
  const auto device = open_device(request.device);
  if (!device.ok()) return device.status();
  const auto plan = [&] { return dry_run((*device)->profile(), request.operation, inputs.call()); };
  VKNORM_TRY(plan().status());
  const auto results = compute(*device, request, inputs);
  if (!results.ok()) return results.status();
  // A pipeline that failed to build has changed the profile, and so the plan.
  const auto planned = plan();
  if (!planned.ok()) return planned.status();

  std::FILE* report = files.includes_stdout() ? stderr : stdout;
  print_problem(report, (*device)->profile(), request.operation.op, inputs.call());
  std::fprintf(report, "path:     %s: %s\n", count_dispatches(*planned).c_str(),
               planned->dispatches.empty() ? "the tensor is empty" : to_string(planned->dispatches).c_str());
  if (results->microseconds)
    std::fprintf(report, "time:     %.1f us on the device\n", *results->microseconds);
  if (request.verify) VKNORM_TRY(verify(report, request.operation, inputs.call(), *results));
  if (request.compare) VKNORM_TRY(compare(report, request.operation.op, results->output, *request.compare));
  return files.commit(tensors_of(*results));
}

}  // namespace vknorm::command
