#pragma once

#include <cstdio>
#include <string>

#include "conformance/operation.h"
#include "vknorm/host.h"

namespace vknorm::command {

/// Prints the output's error against float64, and fails if any result breaks the accuracy promise.
Status verify(std::FILE* stream, const conformance::Operation& operation, const HostCall& call,
              const HostResults& results);

/// Prints the output's distance from the array in a file.
Status compare(std::FILE* stream, conformance::Op op, const HostTensor& output, const std::string& path);

}  // namespace vknorm::command
