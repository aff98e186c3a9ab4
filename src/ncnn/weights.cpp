#include "ncnn/weights.h"

#include <algorithm>

#include "base/errors.h"
#include "ncnn/backend.h"

namespace vknorm::plugin {

Status Weights::load(const ncnn::ModelBin& model, int count, int length, const char* what) {
  constexpr int kUntaggedFp32 = 1;
  host_.clear();
  for (int index = 0; index < count; ++index) {
    const ncnn::Mat vector = model.load(length, kUntaggedFp32);
    if (vector.empty() || vector.w != length)
      return invalid("the model file ends before its ", length, " ", what, " do");
    host_.push_back(vector);
  }
  return {};
}

bool Weights::upload(ncnn::VkTransfer& cmd, ncnn::Option opt) {
  if (host_.empty()) return true;
  ncnn::Mat all(stride(), static_cast<int>(host_.size()));
  if (all.empty()) return false;
  all.fill(0.0F);
  for (int index = 0; index < all.h; ++index) {
    const ncnn::Mat& vector = host_[static_cast<size_t>(index)];
    std::copy_n(static_cast<const float*>(vector), vector.w, all.row(index));
  }
  opt.use_fp16_packed = opt.use_fp16_storage = opt.use_bf16_packed = opt.use_bf16_storage = false;
  cmd.record_upload(all, device_, opt);
  return !device_.empty();
}

std::optional<Tensor> Weights::tensor(size_t index) const {
  if (index >= host_.size()) return std::nullopt;
  return Tensor{.shape = {host_[index].w},
                .strides = {1},
                .offset = static_cast<int64_t>(index) * stride(),
                .memory = device_.empty() ? BufferRange{} : memory_of(device_)};
}

}  // namespace vknorm::plugin
