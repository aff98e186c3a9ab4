#include <CLI/CLI.hpp>
#include <cstdio>
#include <new>
#include <string>

#include "command/commands.h"
#include "command/options.h"
#include "output/output_files.h"
#include "vknorm/vknorm.h"

namespace vknorm::command {
namespace {

constexpr const char* kExamples = R"(Examples:
  vknorm run layernorm x.npy -o y.npy --weight w.npy --bias b.npy
  vknorm run rmsnorm x.npy -o y.npy --residual r.npy --sum-out s.npy --dtype bf16
  vknorm run groupnorm x.npy -o y.npy --groups 32 --activation silu
  vknorm run fwht x.npy -o y.npy --order 12 --verify
  vknorm plan groupnorm --shape 1x320x64x64 --groups 32 --dtype f16
  vknorm check --device 1 --full
  vknorm tune -o gpu.tuning

Exit status: 0 done; 1 device failure or failed check; 2 bad input or an unsupported problem.)";

Status dispatch(int argc, char** argv) {
  CLI::App app("Norms, softmax and Hadamard transforms on Vulkan", "vknorm");
  app.set_version_flag("--version", "vknorm " VKNORM_VERSION);
  app.footer(kExamples);
  app.require_subcommand(0, 1);

  Request run_request;
  Request plan_request;
  auto* devices_command = app.add_subcommand("devices", "List the Vulkan devices");
  auto* run_command = app.add_subcommand("run", "Apply an operator to a .npy file");
  auto* plan_command = app.add_subcommand("plan", "Show the dispatches that `run` would record, and why");
  add_run_arguments(*run_command, run_request);
  add_plan_arguments(*plan_command, plan_request);
  CheckRequest check_request;
  auto* check_command = app.add_subcommand("check", "Test a device and its driver against float64");
  check_command->add_flag("--full", check_request.full, "Run every case, not only some of each kind");
  check_command->add_flag("--json", check_request.json, "Print the report as JSON");
  add_device_options(*check_command, check_request.device);
  TuneRequest tune_request;
  auto* tune_command =
      app.add_subcommand("tune", "Time launch settings on a device, and write the best to a file");
  tune_command->add_option("-o,--output", tune_request.output, "Receives what --tuning-file loads")
      ->required()
      ->type_name("F");
  tune_command->add_option("--seconds", tune_request.seconds, "The most that it takes")
      ->check(CLI::Range(1, 86400))
      ->capture_default_str();
  tune_command->add_flag("--from-cautious", tune_request.from_cautious,
                         "Start from the settings for unknown GPUs, not from this one's");
  add_device_options(*tune_command, tune_request.device);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return {};
  } catch (const CLI::ParseError& error) {
    return {StatusCode::invalid_input, error.what() + std::string(" (see --help)")};
  }
  if (*check_command) return check(check_request);
  if (*tune_command) return tune(tune_request);
  if (*devices_command) return devices();
  if (*run_command) return run(run_request);
  if (*plan_command) return plan(plan_request);
  return {StatusCode::invalid_input, "a subcommand is required\n\n" + app.help()};
}

}  // namespace
}  // namespace vknorm::command

int main(int argc, char** argv) {
  using vknorm::StatusCode;
  vknorm::reserve_standard_streams();
  vknorm::Status status;
  try {
    status = vknorm::command::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    status = {StatusCode::unsupported, "the tensors do not fit in host memory"};
  }
  if (status.ok()) status = vknorm::flush_standard_output();
  if (status.ok()) return 0;
  std::fflush(stdout);
  std::fprintf(stderr, "vknorm: %s\n", status.message().c_str());
  return status.code() == StatusCode::device_failure ? 1 : 2;
}
