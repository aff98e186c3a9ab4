#include "ncnn/layers/single_layer.h"

namespace vknorm::plugin {

int SingleLayer::create_pipeline(const ncnn::Option& opt) {
  if (const int code = GpuLayer::create_pipeline(opt); code != 0 || !support_vulkan) return code;
  core_ = make_core();
  latest_shape_.reset();
  VKNORM_TRY_NCNN(report(*this, core_->create_pipeline(backend())));
  if (bottom_shapes.empty() || bottom_shapes[0].total() == 0) return 0;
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
  const bool in_place = may_overwrite(input, opt);
  if (in_place) operands.output = operands.input;
  output = in_place ? input : shape.allocate(opt.blob_vkallocator);
  if (output.empty()) return out_of_memory();
  operands.input.memory = memory_of(input);
  operands.output.memory = memory_of(output);
  std::unique_lock lock(mutex_);
  if (latest_shape_ != shape) {
    VKNORM_LET(bytes, core_->scratch_bytes(backend()->profile(), operands));
    std::tie(latest_shape_, latest_scratch_bytes_) = std::pair(shape, bytes);
  }
  ncnn::VkMat workspace;
  VKNORM_LET(scratch, take_scratch(latest_scratch_bytes_, workspace, opt));
  lock.unlock();
  operands.scratch = scratch;
  if (observer != nullptr) observer->begin_call(*this, operands);
  NcnnRecorder recorder(*backend(), cmd);
  return core_->forward(recorder, operands);
}

}  // namespace vknorm::plugin
