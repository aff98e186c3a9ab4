#pragma once

#include <map>
#include <string_view>

#include "command/request.h"
#include "host/device_call.h"
#include "npy/npy.h"

namespace vknorm::command {

/// A request's tensors, read in two steps so that wrong shapes are refused before any data is loaded.
class Inputs {
 public:
  /// Reads the headers, after which `operands` has what lay_out needs.
  Status open(const Request& request);

  const Operands& operands() const { return operands_; }

  /// Makes the buffers for the laid-out operands, and copies the files there piece by piece.
  Result<DeviceCall> upload(Device& device, const Operands& laid_out);

 private:
  Status open_file(const Request& request, const char* name, std::optional<DType> type, Tensor& tensor);

  Operands operands_;
  std::map<std::string_view, npy::Reader> readers_;
};

}  // namespace vknorm::command
