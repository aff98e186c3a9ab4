#include "ncnn/layers/unit_axes_layer.h"

#include "ncnn/layers/run_layer.h"

namespace vknorm::plugin {

UnitAxesLayer::UnitAxesLayer(ncnn::Layer* stock, const ncnn::VulkanDevice* device, Rule rule)
    : StandIn(stock), rule_(std::move(rule)) {
  vkdev = device;
  support_vulkan = support_vulkan_packing = support_vulkan_any_packing = true;
}

int UnitAxesLayer::create_pipeline(const ncnn::Option& opt) {
  load_options_ = opt;
  return StandIn::create_pipeline(opt);
}

int UnitAxesLayer::destroy_pipeline(const ncnn::Option& opt) {
  for (std::unique_ptr<ncnn::Layer>& layer : reshapes_) {
    if (layer) std::exchange(layer, nullptr)->destroy_pipeline(opt);
  }
  return StandIn::destroy_pipeline(opt);
}

int UnitAxesLayer::forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
                           const ncnn::Option& opt) const {
  if (input.empty()) return report(*this, invalid("the input blob is empty"));
  const BlobShape shape(input);
  const Result<Dims> sizes = rule_(shape.sizes());
  if (!sizes.ok() || !check_storage(shape).ok()) return run_on_cpu(*stock_, input, output, opt, cmd);
  const BlobShape result = BlobShape::on_gpu(*sizes, shape.type);
  if (result.layout() != shape.layout()) return reshape(input, result, output, cmd, opt);
  output = input;
  result.assign_to(output);
  return 0;
}

// Only the rank is compiled into a Reshape, so it can be given new sizes for each call.
int UnitAxesLayer::reshape(const ncnn::VkMat& input, const BlobShape& shape, ncnn::VkMat& output,
                           ncnn::VkCompute& cmd, const ncnn::Option& opt) const {
  ncnn::ParamDict params;
  params.set(0, static_cast<int>(shape.w));
  if (shape.dims >= 2) params.set(1, static_cast<int>(shape.h));
  if (shape.dims >= 3) params.set(2, static_cast<int>(shape.c));
  if (shape.dims == 4) params.set(11, static_cast<int>(shape.d));

  const std::lock_guard lock(mutex_);
  std::unique_ptr<ncnn::Layer>& layer = reshapes_[static_cast<size_t>(shape.dims - 1)];
  const bool is_new = !layer;
  if (is_new) layer.reset(ncnn::create_layer_vulkan(type::Reshape));
  if (!layer) return run_on_cpu(*stock_, input, output, opt, cmd);
  layer->vkdev = vkdev;
  int code = layer->load_param(params);
  if (code == 0 && is_new) code = layer->create_pipeline(load_options_);
  return code != 0 ? code : layer->forward(input, output, cmd, opt);
}

}  // namespace vknorm::plugin
