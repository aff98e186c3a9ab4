#include "ncnn/layers/fused_layer.h"

namespace vknorm::plugin {

FusedLayer::FusedLayer(Call call, GpuLayer& inner, const std::vector<const ncnn::Layer*>& layers)
    : GpuLayer(inner.registration()), call_(std::move(call)) {
  supersede(inner);
  one_blob_only = false;
  support_vulkan_any_packing = layers.front()->support_vulkan_any_packing;
  name = inner.name;
  vkdev = inner.vkdev;
  featmask = inner.featmask;
  bottom_shapes = layers.front()->bottom_shapes;

  bottoms = {layers.front()->bottoms[0]};
  for (const auto& read : call_.reads) bottoms.push_back(read.second);
  for (const ncnn::Layer* layer : layers) {
    for (const int bottom : layer->bottoms) std::erase(tops, bottom);
    tops.insert(tops.begin(), layer->tops.begin(), layer->tops.end());
  }
  subgraph_ = {layers, bottoms, tops};
}

Status FusedLayer::describe(const BlobShape& shape, Operands& operands) const {
  for (const auto& holds : call_.conditions) {
    if (!holds(shape)) return unsupported("its layers compute something else from this blob");
  }
  if (call_.params.over_channels) {
    operands.input = shape.as_channels();
    call_.norm->add_weights(operands);
  } else {
    VKNORM_TRY(call_.norm->describe(shape, operands));
  }
  for (const auto& read : call_.reads) operands.*read.first = operands.input;
  if (tops.size() > 1) operands.sum = operands.input;
  return {};
}

Status FusedLayer::record_as_one(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs,
                                 ncnn::VkCompute& cmd, const ncnn::Option& opt) const {
  Operands operands;
  VKNORM_TRY(lay_out(BlobShape(inputs[0], blob_type(opt)), operands));
  for (size_t index = 1; index < inputs.size(); ++index) {
    const auto operand = call_.reads[index - 1].first;
    (operands.*operand)->memory = memory_of(inputs[index]);
    if (operand != &Operands::residual || !operands.sum) continue;
    VKNORM_TRY(reuse_or_allocate(inputs[index], outputs[1], *operands.sum, opt));
    std::fill(outputs.begin() + 2, outputs.end(), outputs[1]);
  }
  return record(inputs[0], outputs[0], operands, cmd, opt);
}

int FusedLayer::forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs,
                        ncnn::VkCompute& cmd, const ncnn::Option& opt) const {
  const BlobShape shape(inputs[0], blob_type(opt));
  const auto is_alike = [&](const ncnn::VkMat& blob) {
    return !blob.empty() && BlobShape(blob, blob_type(opt)) == shape;
  };
  if (std::ranges::all_of(inputs, is_alike) && refused_.get(shape) == 0) {
    const Status status = record_as_one(inputs, outputs, cmd, opt);
    if (status.ok()) return 0;
    // Nothing was recorded. If the fault is not the fusion's own, one of its layers will report it.
    std::ranges::fill(outputs, ncnn::VkMat());
    refused_.set(shape, status.code() == StatusCode::device_failure ? 0 : 1);
  }
  return subgraph_.replay(inputs, outputs, opt, cmd);
}

}  // namespace vknorm::plugin
