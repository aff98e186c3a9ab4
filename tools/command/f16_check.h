// How a device converts between fp32 and f16, which Vulkan leaves largely to the driver. The conformance
// cases allow a result one unit in its last place, so they cannot tell.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conformance/runner.h"
#include "vknorm/device.h"

namespace vknorm::command {

struct F16Findings {
  std::vector<std::string> faults;  ///< None if every value arrives rounded to nearest even, or flushed.
  bool flushes_inputs = false;      ///< Subnormals are read as zero.
  bool flushes_results = false;     ///< They are written as zero.
};

/// Stores the values as `from`, passes them on unchanged to a result of type `to`, and reads that.
using Conversion = std::function<Result<std::vector<float>>(DType from, DType to, const std::vector<float>&)>;

/// Adds what `convert` does to ties, their neighbours, subnormals and values past 65504.
Status judge_f16(const std::string& route, const Conversion& convert, F16Findings& findings);

/// Judges a norm's result, a stored sum and an FWHT.
Result<F16Findings> check_f16(const std::shared_ptr<Device>& device);

/// run_case, under the promise that holds for a device that flushes what `f16` says.
Result<conformance::Report> run_as_promised(Device& device, conformance::Case c, const F16Findings& f16);

}  // namespace vknorm::command
