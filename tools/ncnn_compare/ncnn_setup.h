// How the compare tool, the tests and the benchmark set ncnn up.
#pragma once

#include <optional>

#include <gpu.h>
#include <option.h>

#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::ncnn_setup {

/// ncnn's index of the device that was asked for, or of its default one.
Result<int> choose_device(std::optional<int> wanted);

inline bool is_software(const ncnn::GpuInfo& info) {
  return info.physicalDeviceProperties().deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

/// ncnn's defaults, but for how it stores blobs. With f16, its layers also compute in f16, as by default.
ncnn::Option options_for(DType storage);

}  // namespace vknorm::ncnn_setup
