// The lines that `run` and `plan` both print.
#pragma once

#include <cstdio>

#include "conformance/operation.h"
#include "vknorm/host.h"

namespace vknorm::command {

inline void print_problem(std::FILE* stream, const DeviceProfile& profile, conformance::Op op,
                          const HostCall& call) {
  std::fprintf(stream, "device:   %s, %s\n", profile.name.c_str(), profile.driver.c_str());
  std::fprintf(stream, "problem:  %s of %s, %s to %s\n", to_string(op), to_string(call.input.shape).c_str(),
               to_string(call.input.type), to_string(call.output_type.value_or(call.input.type)));
}

}  // namespace vknorm::command
