#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::compare {

struct Array {
  Dims shape;
  std::vector<double> values;
};

/// A .npy file of signed or unsigned integers. Absent if the file is anything else.
std::optional<Result<Array>> load_integers(const std::string& path);

}  // namespace vknorm::compare
