#pragma once

#include "request.h"
#include "vknorm/status.h"

namespace vknorm::compare {

/// Reads a CSV file with the columns `model` and `inputs`. A model is a path from the list's folder, with or
/// without ".param", and has the weights of the .bin file beside it if there is one. Its inputs are as after
/// --shape, with spaces between them.
Result<std::vector<ModelFiles>> read_model_list(const std::string& path);

}  // namespace vknorm::compare
