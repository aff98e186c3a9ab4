#include "ncnn_setup.h"

#include "base/errors.h"

namespace vknorm::ncnn_setup {

Result<int> choose_device(std::optional<int> wanted) {
  const int count = ncnn::get_gpu_count();
  if (count == 0) return failure(StatusCode::device_failure, "ncnn finds no Vulkan device");
  const int index = wanted.value_or(ncnn::get_default_gpu_index());
  if (index < 0 || index >= count) return invalid("there is no device ", index, "; ncnn finds ", count);
  return index;
}

ncnn::Option options_for(DType storage) {
  ncnn::Option opt;
  opt.use_fp16_packed = opt.use_fp16_storage = opt.use_fp16_arithmetic = storage == DType::f16;
  opt.use_bf16_packed = opt.use_bf16_storage = storage == DType::bf16;
  return opt;
}

}  // namespace vknorm::ncnn_setup
