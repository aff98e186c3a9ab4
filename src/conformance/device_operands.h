#pragma once

#include "conformance/case.h"
#include "host/device_call.h"

namespace vknorm::conformance {

/// A case's tensors and scratch on a device, each in a buffer of its own. All memory that holds no input is
/// filled with NaNs: outputs, gaps, and the guards around each tensor. So a result that is never written
/// shows, and so does a read or write out of bounds.
class DeviceOperands {
 public:
  static Result<DeviceOperands> create(Device& device, const Case& c, uint64_t scratch_bytes);

  const Operands& operands() const { return call_.operands(); }

  /// Makes later uploads start each result that should be NaN or infinite as 0, so that it too fails if the
  /// call never writes it.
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
  Outputs blanks_;  ///< What `expect` wants the results to start as. Empty where all are NaN.
};

}  // namespace vknorm::conformance
