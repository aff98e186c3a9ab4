#include "ncnn/layers/single_layer.h"

namespace vknorm::plugin {

int SingleLayer::create_pipeline(const ncnn::Option& opt) {
  if (const int code = GpuLayer::create_pipeline(opt); code != 0 || !support_vulkan) return code;
  core_ = make_core();
  if (const int code = report(*this, core_->create_pipeline(backend()))) return code;
  if (superseded_ || bottom_shapes.empty() || bottom_shapes[0].total() == 0) return 0;
  // A hint binds nobody, so what is wrong with it is left for forward to report on a real blob.
  Operands operands;
  if (lay_out(BlobShape::on_gpu(BlobShape(bottom_shapes[0]).sizes(), blob_type(opt)), operands).ok())
    std::ignore = core_->prepare(operands);
  return 0;
}

int SingleLayer::destroy_pipeline(const ncnn::Option& opt) {
  core_.reset();
  return GpuLayer::destroy_pipeline(opt);
}

Status SingleLayer::lay_out(const BlobShape& shape, Operands& operands) const {
  VKNORM_TRY(check_storage(shape));
  // The input's strides may be larger, as in a KV cache.
  VKNORM_TRY(describe(BlobShape::on_gpu(shape.sizes(), shape.type, shape.n, shape.pack), operands));
  operands.output = operands.input;
  return describe(shape, operands);
}

int SingleLayer::forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
                         const ncnn::Option& opt) const {
  return report(*this, run(input, output, cmd, opt));
}

int SingleLayer::forward(const ncnn::Mat& input, ncnn::Mat& output, const ncnn::Option& opt) const {
  output = input.clone(opt.blob_allocator);
  return output.empty() && !input.empty() ? report(*this, out_of_memory()) : forward_inplace(output, opt);
}

Status SingleLayer::run(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
                        const ncnn::Option& opt) const {
  if (input.empty()) return invalid("the input blob is empty");
  const BlobShape shape(input, blob_type(opt));
  Operands operands;
  VKNORM_TRY(lay_out(shape, operands));
  if (!core_) return invalid("it was not loaded for Vulkan");
  const BlobShape result = BlobShape::on_gpu(shape.sizes(), shape.type, shape.n, shape.pack);
  const bool in_place = registration().net != nullptr && is_last_use(input, opt);
  if (in_place) operands.output = operands.input;
  output = in_place ? input : result.allocate(opt.blob_vkallocator);
  if (output.empty()) return out_of_memory();
  operands.input.memory = memory_of(input);
  operands.output.memory = memory_of(output);
  const auto record = [&](uint64_t scratch_bytes) -> Status {
    ncnn::VkMat workspace;
    VKNORM_LET(scratch, take_scratch(scratch_bytes, workspace, opt));
    operands.scratch = scratch;
    NcnnRecorder recorder(*backend(), cmd);
    return core_->forward(recorder, operands);
  };
  // Shapes mostly repeat, and asking the core for the size of the scratch would plan every call twice.
  if (const uint32_t units = scratch_units_.get(shape); units != 0) {
    Status status = record(uint64_t{units - 1} * kScratchUnit);
    if (status.code() != StatusCode::invalid_input) return status;
    operands.scratch = {};
  }
  VKNORM_LET(needed, core_->scratch_bytes(backend()->profile(), operands));
  scratch_units_.set(shape, static_cast<uint32_t>((needed + kScratchUnit - 1) / kScratchUnit + 1));
  return record(needed);
}

}  // namespace vknorm::plugin
