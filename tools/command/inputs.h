#pragma once

#include <vector>

#include "command/request.h"
#include "npy/npy.h"
#include "vknorm/host.h"

namespace vknorm::command {

/// A request's tensors, read in two steps so that wrong shapes are refused before any data is loaded.
class Inputs {
 public:
  /// Reads the headers, after which `call` has every type and shape.
  Status open(const Request& request);

  /// Reads the elements.
  Status load();

  const HostCall& call() const { return call_; }

 private:
  struct Source {
    npy::Reader reader;
    HostTensor* tensor;
  };

  Status open_file(const std::string& path, std::optional<DType> type, HostTensor& tensor);

  HostCall call_;
  std::vector<Source> sources_;
};

}  // namespace vknorm::command
