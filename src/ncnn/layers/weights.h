#pragma once

#include <algorithm>
#include <cstring>

#include <modelbin.h>

#include "base/errors.h"
#include "base/sizes.h"
#include "ncnn/backend/backend.h"
#include "ncnn/layers/blob_shape.h"

namespace vknorm::plugin {

/// A loaded vector may point into a buffer that the app reuses. Mat::clone would also read its padding,
/// which may lie past that buffer's end.
inline ncnn::Mat own_copy(const ncnn::Mat& vector) {
  if (vector.empty()) return {};
  ncnn::Mat copy(vector.w, vector.elemsize);
  if (!copy.empty()) std::memcpy(copy.data, vector.data, static_cast<size_t>(vector.w) * vector.elemsize);
  return copy;
}

/// A layer's vectors in the model file. They stay fp32 on the device, whatever the net stores its blobs in,
/// and share one allocation, so that a device with few bindings can read them through one.
class Weights {
 public:
  /// Reads `count` vectors of `length`. `what` names their elements in an error.
  Status load(const ncnn::ModelBin& model, int count, int length, const char* what) {
    constexpr int kUntaggedFp32 = 1;
    host_.clear();
    for (int index = 0; index < count; ++index) {
      const ncnn::Mat vector = model.load(length, kUntaggedFp32);
      if (vector.empty() || vector.w != length)
        return invalid("the model file ends before its ", length, " ", what, " do");
      host_.push_back(own_copy(vector));
      if (host_.back().empty()) return out_of_memory();
    }
    return {};
  }

  /// Takes vectors of one length that were read elsewhere.
  void keep(std::vector<ncnn::Mat> vectors) { host_ = std::move(vectors); }

  Status upload(ncnn::VkTransfer& cmd, const ncnn::Option& opt) {
    if (host_.empty()) return {};
    ncnn::Mat all(stride(), static_cast<int>(host_.size()));
    if (all.empty()) return out_of_memory();
    all.fill(0.0F);
    for (int row = 0; const ncnn::Mat& vector : host_) {
      std::copy_n(static_cast<const float*>(vector), vector.w, all.row(row++));
    }
    cmd.record_upload(all, device_, in_fp32(opt));
    return device_.empty() ? out_of_memory() : Status();
  }

  const std::vector<ncnn::Mat>& host() const { return host_; }

  /// Absent if there is no such vector, and without memory until uploaded.
  std::optional<Tensor> tensor(size_t index) const {
    if (index >= host_.size()) return std::nullopt;
    return Tensor{.shape = {host_[index].w},
                  .strides = {1},
                  .offset = static_cast<int64_t>(index) * stride(),
                  .memory = device_.empty() ? BufferRange{} : memory_of(device_)};
  }

 private:
  /// From one vector to the next, which begins on 16 bytes.
  int stride() const { return static_cast<int>(round_up(host_[0].w, 4)); }

  std::vector<ncnn::Mat> host_;
  ncnn::VkMat device_;
};

}  // namespace vknorm::plugin
