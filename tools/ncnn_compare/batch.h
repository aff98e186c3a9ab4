// Measures one model or a list of them, each in a worker of its own, and writes what they find.
#pragma once

#include "request.h"
#include "vknorm/status.h"

namespace vknorm::compare {

struct Batch {
  std::vector<ModelFiles> models;
  bool is_list = false;  ///< The report then ends with a summary, and a model that fails is only noted in it.
  bool profiles = false;
  int jobs = 1;  ///< How many models load at once. They are timed one by one, while none loads.
  std::string csv_path;
};

/// Returns the exit status.
Result<int> run_batch(const Batch& batch, const Request& request);

}  // namespace vknorm::compare
