#pragma once

#include <optional>
#include <string>

#include "conformance/operation.h"
#include "vknorm/device.h"
#include "vknorm/tensor.h"

namespace vknorm::command {

using Path = std::optional<std::string>;

/// What `run` or `plan` was asked to do.
struct Request {
  conformance::Operation operation;
  DeviceOptions device;
  std::optional<DType> dtype;
  std::optional<DType> out_dtype;
  std::optional<DType> sum_dtype;

  Path input;  ///< `plan` has `shape` instead.
  Dims shape;
  Path weight;
  Path bias;
  Path signs;
  Path residual;
  Path mod_scale;
  Path mod_shift;

  Path output;
  Path sum_out;
  Path mean_out;
  Path rstd_out;

  bool verify = false;
  Path compare;
};

}  // namespace vknorm::command
