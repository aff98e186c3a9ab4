#pragma once

#include "conformance/accuracy.h"
#include "conformance/dispatch_spy.h"

namespace vknorm::conformance {

struct Report {
  std::vector<std::string> faults;  ///< Readable descriptions; empty if the case passed.
  Comparison accuracy;              ///< Of the output.
  Outputs outputs;                  ///< As read back; only those that the case asks for.
  std::vector<SeenDispatch> dispatches;
  uint64_t scratch_bytes = 0;
};

/// The case's layer, with its weights loaded and ready for `forward`.
Result<Layer> ready_layer(const std::shared_ptr<Backend>& backend, const Case& c, const Inputs& inputs);

/// Runs the case on the device, narrowed as the case says, and checks the results against the reference, the
/// bytes around them, and the path taken. The commands are submitted `submissions` times, and must give the
/// same bits each time. A refusal or a device failure is a failed Result, and a wrong answer is a fault.
Result<Report> run_case(Device& device, const Case& c, const Inputs& inputs, int submissions = 2);

/// With make_inputs(c).
Result<Report> run_case(Device& device, const Case& c);

bool same_bits(const Values& a, const Values& b);
bool same_bits(const Outputs& a, const Outputs& b);

}  // namespace vknorm::conformance
