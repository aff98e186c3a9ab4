#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "layer/operation.h"
#include "vknorm/device.h"
#include "vknorm/tensor.h"

namespace vknorm::command {

/// What `run` or `plan` was asked to do.
struct Request {
  Operation operation;
  DeviceOptions device;
  std::optional<DType> dtype;
  std::optional<DType> out_dtype;
  std::optional<DType> sum_dtype;
  Dims out_axes;

  /// Paths for "input", "output" and the names of kOperands. An empty or absent one was not given.
  std::map<std::string_view, std::string> files;
  Dims shape;  ///< `plan` has this in place of an input.

  bool verify = false;
  std::string compare;

  bool has_file(std::string_view name) const { return files.contains(name) && !files.at(name).empty(); }
  bool statistics_only() const {
    return has_file("input") && !has_file("output") && (has_file("mean") || has_file("rstd"));
  }
};

}  // namespace vknorm::command
