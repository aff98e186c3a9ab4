// vknorm_compile_stock SPY [LAYER-TYPE ...] creates the pipelines of ncnn's own layers, such as
// LayerNorm-f16, on the first device.
#include <cstdlib>
#include <memory>
#include <string>

#include <gpu.h>
#include <layer.h>

#include "events.h"

namespace vknorm::other_gpus {
namespace {

/// ncnn's defaults but for the storage, less what the device lacks, as a net would have them.
ncnn::Option options_for(const ncnn::GpuInfo& info, bool f16) {
  ncnn::Option opt;
  opt.use_vulkan_compute = true;
  opt.use_fp16_packed = f16 && info.support_fp16_packed();
  opt.use_fp16_storage = f16 && info.support_fp16_storage();
  opt.use_fp16_uniform = f16 && info.support_fp16_uniform();
  opt.use_fp16_arithmetic = f16 && info.support_fp16_arithmetic();
  opt.use_int8_packed = opt.use_int8_storage = opt.use_int8_uniform = opt.use_int8_arithmetic = false;
  opt.use_cooperative_matrix = false;
  return opt;
}

/// Returns the fault, if any.
const char* compile(const ncnn::VulkanDevice& device, const std::string& name) {
  const std::string type = name.substr(0, name.find('-'));
  const std::unique_ptr<ncnn::Layer> layer(ncnn::create_layer_vulkan(type.c_str()));
  if (!layer) return "ncnn has no such layer";
  layer->vkdev = &device;
  // Sizes are only constants to these shaders, so one of each serves all cases.
  ncnn::ParamDict parameters;
  if (type == "GroupNorm") {
    parameters.set(0, 32);
    parameters.set(1, 128);
  } else if (type == "Normalize") {
    parameters.set(3, 96);  // Scales.
  } else if (type != "Softmax") {
    parameters.set(0, type == "InstanceNorm" ? 128 : 4096);
  }
  layer->load_param(parameters);
  const ncnn::Option opt = options_for(device.info, name.ends_with("-f16"));
  const int result = timed("total_ms", [&] { return layer->create_pipeline(opt); });
  layer->destroy_pipeline(opt);
  return result == 0 ? "" : "ncnn could not create its pipelines";
}

}  // namespace
}  // namespace vknorm::other_gpus

int main(int argc, char** argv) {
  using namespace vknorm::other_gpus;
  if (argc < 2 || ncnn::create_gpu_instance(argv[1]) != 0 || ncnn::get_gpu_count() == 0) return 1;
  // The first compile also sets glslang and the driver's compiler up.
  compile(*ncnn::get_gpu_device(0), "RMSNorm-f16");
  for (int index = 2; index < argc; ++index) {
    const ncnn::VulkanDevice device(0);  // A device remembers what it has compiled.
    tell("begin", argv[index]);
    tell("end", compile(device, argv[index]));
  }
  std::_Exit(0);  // ncnn's handler would close its instance after the driver's own has run.
}
