// Says why a model's result is wrong, and finds what makes it right.
#pragma once

#include "distance.h"
#include "loaded_net.h"

namespace vknorm::compare {

/// Nets of one model, each of which has run.
struct Nets {
  const Model& model;
  const Request& request;
  ncnn::VulkanDevice& device;
  LoadedNet& reference;
  LoadedNet& stock;
  LoadedNet& fused;
};

/// Lines of text, which are empty if all is well.
Result<std::string> diagnose(const Nets& nets);

}  // namespace vknorm::compare
