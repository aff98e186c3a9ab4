// Runs the conformance cases on the user's device, and reports in a form that suits a bug report.
#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#include <algorithm>
#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "command/commands.h"
#include "command/f16_check.h"
#include "conformance/runner.h"
#include "conformance/table.h"
#include "probe/probe.h"
#include "vknorm/vknorm.h"

namespace vknorm::command {
namespace {

using conformance::Case;

struct OperatorFindings {
  int cases = 0;
  double max_f32_error = 0;  ///< With 16-bit outputs, their rounding would hide the kernel's error.
  double worst_share = 0;
  std::string worst_case;
};

struct Remark {
  std::string name;
  std::string path;
  std::vector<std::string> reasons;
};

struct Findings {
  int passed = 0;
  size_t not_run = 0;
  std::map<Op, OperatorFindings> operators;
  std::vector<Remark> failed;
  std::vector<Remark> skipped;
  F16Findings f16;

  bool ok() const { return failed.empty() && passed > 0; }
  const char* verdict() const { return ok() ? "pass" : "fail"; }
  const char* promise() const {
    if (!ok()) return "broken";
    return f16.flushes_inputs || f16.flushes_results ? "without f16 subnormals" : "whole";
  }
};

const char* subnormals(bool flushed) {
  return flushed ? "flushed" : "kept";
}

std::string shuffle_fault(const DeviceProfile& profile) {
  const char* reason = denial(profile, Denied::shuffles);
  return reason != nullptr ? reason : "";
}

void note_f16(const std::shared_ptr<Device>& device, Findings& findings) {
  std::fputs("f16_conversion\n", stderr);
  const Result<F16Findings> f16 = check_f16(device);
  findings.f16 = f16.ok() ? *f16 : F16Findings{{f16.status().message()}};
  if (!findings.f16.faults.empty()) findings.failed.push_back({"f16_conversion", "", findings.f16.faults});
}

void note(const Case& c, const conformance::Report& report, Findings& findings) {
  OperatorFindings& op = findings.operators[c.operation.op];
  ++op.cases;
  // Against 1 + |ref|, an FWHT's error is only telling where the values are of order 1.
  const bool unit_scale =
      c.operation.op != Op::fwht || (c.data == conformance::Data::noise && !c.operation.scale);
  const DType type =
      c.output_place == conformance::Place::residual ? c.operands.at("residual").storage.type : c.output.type;
  if (type == DType::f32 && unit_scale)
    op.max_f32_error = std::max(op.max_f32_error, report.accuracy.max_error);
  if (report.accuracy.worst >= op.worst_share) {
    op.worst_share = report.accuracy.worst;
    op.worst_case = c.name;
  }
  if (report.faults.empty()) {
    ++findings.passed;
  } else {
    findings.failed.push_back({c.name, to_string(report.dispatches), report.faults});
  }
}

/// A case is named before it runs, so that a driver's crash leaves its name as the last line.
void run_cases(Device& device, const std::vector<Case>& cases, Findings& findings) {
  const bool terminal = isatty(fileno(stderr)) != 0;
  for (size_t index = 0; index < cases.size(); ++index) {
    const Case& c = cases[index];
    std::fprintf(stderr, terminal ? "\r\x1b[K[%zu/%zu] %.68s" : "[%zu/%zu] %s\n", index + 1, cases.size(),
                 c.name.c_str());
    const Result<conformance::Report> report = run_as_promised(device, c, findings.f16);
    if (report.ok()) {
      note(c, *report, findings);
      continue;
    }
    const bool past_a_limit = report.status().code() == StatusCode::unsupported;
    (past_a_limit ? findings.skipped : findings.failed).push_back({c.name, "", {report.status().message()}});
    if (const auto commands = device.create_command_list(); !commands.ok() || !(*commands)->submit().ok()) {
      findings.not_run = cases.size() - index - 1;
      break;
    }
  }
  if (terminal) std::fputs("\r\x1b[K", stderr);
}

void print_remarks(const char* label, const std::vector<Remark>& remarks) {
  for (const Remark& remark : remarks) {
    std::printf("%s %s\n", label, remark.name.c_str());
    if (!remark.path.empty()) std::printf("  ran as %s\n", remark.path.c_str());
    for (const std::string& reason : remark.reasons) std::printf("  %s\n", reason.c_str());
  }
}

void print_text(const DeviceProfile& profile, const Findings& findings, bool full) {
  print_remarks("skipped", findings.skipped);
  print_remarks("FAILED", findings.failed);
  std::printf("version:   vknorm %s, %s check\n", VKNORM_VERSION, full ? "full" : "quick");
  std::printf("device:    %s (vendor 0x%04x, device 0x%04x)\n", profile.name.c_str(), profile.vendor_id,
              profile.device_id);
  std::printf("driver:    %s (id %u, version 0x%08x)\n", profile.driver.c_str(), profile.driver_id,
              profile.driver_version);
  if (profile.subgroups) {
    std::printf("subgroups: size %u, probed and used\n", profile.subgroup_size);
    const std::string fault = shuffle_fault(profile);
    if (!fault.empty()) std::printf("shuffles:  not used, because %s\n", fault.c_str());
  } else {
    std::printf("subgroups: not used%s%s\n", profile.subgroup_fault.empty() ? "" : ", because ",
                profile.subgroup_fault.c_str());
  }
  if (findings.f16.faults.empty()) {
    std::printf("f16:       rounds to nearest even; subnormal inputs are %s, subnormal results are %s\n",
                subnormals(findings.f16.flushes_inputs), subnormals(findings.f16.flushes_results));
  } else {
    std::printf("f16:       converted wrongly\n");
  }
  std::printf("\n%-13s %5s  %15s  %s\n", "operator", "cases", "worst f32 error",
              "worst of allowed, any type");
  for (const auto& [op, found] : findings.operators) {
    std::printf("%-13s %5d  %15.1e  %.0f%%\n", to_string(op), found.cases, found.max_f32_error,
                100 * found.worst_share);
  }
  std::printf("\npromise:   %s\n", findings.promise());
  std::printf("verdict:   %s (%d passed, %zu failed, %zu skipped", findings.verdict(), findings.passed,
              findings.failed.size(), findings.skipped.size());
  if (findings.not_run > 0) std::printf(", %zu not run because the device stopped working", findings.not_run);
  std::printf(")\n");
}

void print_json(const DeviceProfile& profile, const Findings& findings, bool full) {
  using Json = nlohmann::ordered_json;
  const auto list = [](const std::vector<Remark>& remarks) {
    Json items = Json::array();
    for (const Remark& remark : remarks) {
      items.push_back({{"case", remark.name}, {"path", remark.path}, {"reasons", remark.reasons}});
    }
    return items;
  };
  Json operators = Json::object();
  for (const auto& [op, found] : findings.operators) {
    operators[to_string(op)] = {{"cases", found.cases},
                                {"max_f32_error", found.max_f32_error},
                                {"worst_share_of_allowed", found.worst_share},
                                {"worst_case", found.worst_case}};
  }
  const Json report = {{"version", VKNORM_VERSION},
                       {"verdict", findings.verdict()},
                       {"promise", findings.promise()},
                       {"full", full},
                       {"device",
                        {{"name", profile.name},
                         {"vendor_id", profile.vendor_id},
                         {"device_id", profile.device_id},
                         {"driver", profile.driver},
                         {"driver_id", profile.driver_id},
                         {"driver_version", profile.driver_version},
                         {"subgroups", profile.subgroups},
                         {"subgroup_size", profile.subgroup_size},
                         {"subgroup_fault", profile.subgroup_fault},
                         {"shuffle_fault", shuffle_fault(profile)}}},
                       {"f16",
                        {{"rounds_to_nearest_even", findings.f16.faults.empty()},
                         {"subnormal_inputs", subnormals(findings.f16.flushes_inputs)},
                         {"subnormal_results", subnormals(findings.f16.flushes_results)}}},
                       {"operators", operators},
                       {"passed", findings.passed},
                       {"failed", list(findings.failed)},
                       {"skipped", list(findings.skipped)},
                       {"not_run", findings.not_run}};
  std::puts(report.dump(2, ' ', false, Json::error_handler_t::replace).c_str());
}

}  // namespace

Status check(const CheckRequest& request) {
  const auto opened = open_device(request.device);
  if (!opened.ok()) return opened.status();
  Device& device = **opened;
  Findings findings;
  note_f16(*opened, findings);
  run_cases(device, request.full ? conformance::all_cases() : conformance::quick_cases(device.profile()),
            findings);
  (request.json ? print_json : print_text)(device.profile(), findings, request.full);
  if (findings.ok()) return {};
  return {
      StatusCode::device_failure,
      device.profile().subgroups
          ? "the check failed; `vknorm check --no-subgroups` shows whether the shared-memory path is right"
          : "the check failed"};
}

}  // namespace vknorm::command
