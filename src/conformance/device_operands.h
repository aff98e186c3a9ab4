#pragma once

#include "conformance/case.h"
#include "host/device_call.h"

namespace vknorm::conformance {

/// A case's tensors and scratch on a device, each in a buffer of its own. Every byte that holds no input,
/// so the outputs, gaps and guards too, starts as part of a NaN.
class DeviceOperands {
 public:
  static Result<DeviceOperands> create(Device& device, const Case& c, uint64_t scratch_bytes);

  const Operands& operands() const { return call_.operands(); }

  /// From here on, results that should be NaN or infinite start as 0, so that they too fail if unwritten.
  void expect(const Outputs& expected);

  /// Resets every buffer and stores the inputs. After the first time, the scratch is left as it is.
  Status upload(const Inputs& inputs);

  /// Reads every buffer back, for the methods below.
  Status download();

  Outputs outputs() const;

  /// Describes each buffer that changed since the upload, outside the written tensors and the scratch.
  std::vector<std::string> stray_writes() const;

  /// Whether no byte at all changed.
  bool untouched() const;

 private:
  struct Memory {
    const char* role = "";
    std::vector<std::byte> before = {};
    std::vector<std::byte> after = {};
  };

  DeviceCall call_;
  std::map<uint64_t, Memory> memories_;  // By the device's handle.
  Outputs blanks_;
};

}  // namespace vknorm::conformance
