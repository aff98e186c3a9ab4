#pragma once

#include <cstdio>
#include <string>

#include "conformance/reference.h"
#include "host/device_call.h"

namespace vknorm::command {

/// In float64, from the inputs as the device holds them before the call runs.
Result<conformance::Outputs> expected_results(const Operation& operation, const DeviceCall& call);

/// Prints the output's error against float64, and fails if any result breaks the accuracy promise.
Status verify(std::FILE* stream, Op op, const DeviceCall& call, const conformance::Outputs& expected);

/// Prints the output's distance from the array in a file.
Status compare(std::FILE* stream, Op op, const DeviceCall& call, const Dims& output_axes,
               const std::string& path);

}  // namespace vknorm::command
