// Where the GPU's time goes in a model that vknorm has loaded.
#pragma once

#include "attribution.h"
#include "copy_timer.h"

namespace vknorm::compare {

struct Profile {
  /// All the layers of one type, or all of vknorm's calls.
  struct Share {
    std::string name;
    int dispatches = 0;
    double us = 0;
  };

  /// Equal calls. The figures are those of one of them.
  struct Calls {
    Call call;
    int count = 0;
    int dispatches = 0;
    double us = 0;  ///< The mean.
    double copy_us = 0;

    double copies() const { return us / copy_us; }
  };

  std::string device;
  std::vector<Share> shares;  ///< The one that takes the most time comes first,
  std::vector<Calls> calls;   ///< as it does here.
};

class Profiler {
 public:
  Profiler(ModelFiles files, const Request& request) : files_(std::move(files)), request_(request) {}

  /// These are as in Comparison.
  Status prepare();
  Result<Profile> measure();

 private:
  ModelFiles files_;
  Request request_;
  Model model_;
  ncnn::VulkanDevice* device_ = nullptr;
  std::unique_ptr<LoadedNet> net_;
  Attribution attribution_;
  std::unique_ptr<CopyTimer> copies_;
};

}  // namespace vknorm::compare
