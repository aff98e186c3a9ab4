#pragma once

#include <optional>
#include <vector>

#include <command.h>
#include <mat.h>
#include <modelbin.h>

#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::plugin {

/// A layer's vectors in the model file. They stay fp32 on the device, whatever the net stores its blobs in,
/// and share one allocation, so that a device with few bindings can read them through one.
class Weights {
 public:
  /// Reads `count` vectors of `length`. `what` names their elements in an error.
  Status load(const ncnn::ModelBin& model, int count, int length, const char* what);

  /// False if out of memory.
  bool upload(ncnn::VkTransfer& cmd, ncnn::Option opt);

  void release_device_copy() { device_.release(); }

  const std::vector<ncnn::Mat>& host() const { return host_; }

  /// Absent if there is no such vector, and without memory until uploaded.
  std::optional<Tensor> tensor(size_t index) const;

 private:
  /// From one vector to the next, which begins on 16 bytes.
  int stride() const { return (host_[0].w + 3) / 4 * 4; }

  std::vector<ncnn::Mat> host_;
  ncnn::VkMat device_;
};

}  // namespace vknorm::plugin
