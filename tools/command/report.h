// The lines that `run` and `plan` both print.
#pragma once

#include <cstdio>
#include <string>

#include "conformance/operation.h"
#include "conformance/planning.h"
#include "vknorm/host.h"

namespace vknorm::command {

inline void print_problem(std::FILE* stream, const DeviceProfile& profile, conformance::Op op,
                          const HostCall& call) {
  std::fprintf(stream, "device:   %s, %s\n", profile.name.c_str(), profile.driver.c_str());
  if (!profile.subgroup_fault.empty()) {
    std::fprintf(stream, "warning:  subgroups are not used, because %s\n", profile.subgroup_fault.c_str());
  }
  std::fprintf(stream, "problem:  %s of %s, %s to %s\n", to_string(op), to_string(call.input.shape).c_str(),
               to_string(call.input.type), to_string(call.output_type.value_or(call.input.type)));
}

inline std::string count_dispatches(const conformance::Planned& planned) {
  const size_t count = planned.dispatches.size();
  return std::to_string(count) + (count == 1 ? " dispatch" : " dispatches");
}

}  // namespace vknorm::command
