#pragma once

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// Runs one of the library's layers as a layer of ncnn. A subclass says which, and how it sees a blob.
class SingleLayer : public GpuLayer {
 public:
  using GpuLayer::GpuLayer;

  int create_pipeline(const ncnn::Option& opt) override {
    if (const int code = GpuLayer::create_pipeline(opt); code != 0 || !support_vulkan) return code;
    operator_ = make_operator();
    latest_shape_.reset();
    VKNORM_TRY_NCNN(log_status(*this, operator_->create_pipeline(backend())));
    if (bottom_shapes.empty() || bottom_shapes[0].total() == 0) return 0;
    // A hint may be wrong, so only forward reports errors, on a real blob.
    Operands operands;
    if (!lay_out(BlobShape::on_gpu(BlobShape(bottom_shapes[0]).sizes(), blob_type(opt)), operands).ok())
      return 0;
    if (opt.lightmode) operands.input.memory = operands.output.memory = future_memory(0);
    std::ignore = operator_->prepare(operands);
    return 0;
  }

  int destroy_pipeline(const ncnn::Option& opt) override {
    operator_.reset();
    return GpuLayer::destroy_pipeline(opt);
  }

  using ncnn::Layer::forward;
  int forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override {
    return log_status(*this, run(input, output, cmd, opt));
  }

  /// Copies, then calls the subclass's forward_inplace. ncnn's default does that only with support_inplace.
  int forward(const ncnn::Mat& input, ncnn::Mat& output, const ncnn::Option& opt) const override {
    output = input.clone(opt.blob_allocator);
    return output.empty() && !input.empty() ? log_status(*this, out_of_memory())
                                            : forward_inplace(output, opt);
  }

 protected:
  virtual vknorm::Layer make_operator() const = 0;

  /// The operands for a blob of this shape: the layout of `input`, and the weights. An error if they do not
  /// fit the blob.
  virtual Status describe(const BlobShape& shape, Operands& operands) const = 0;

  Status run(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
             const ncnn::Option& opt) const {
    if (input.empty()) return invalid("the input blob is empty");
    const BlobShape shape(input, blob_type(opt));
    Operands operands;
    VKNORM_TRY(lay_out(shape, operands));
    if (!operator_) return invalid("it was not loaded for Vulkan");
    const bool in_place = may_overwrite(input, opt);
    if (in_place) operands.output = operands.input;
    output = in_place ? input : shape.allocate(opt.blob_vkallocator);
    if (output.empty()) return out_of_memory();
    operands.input.memory = memory_of(input);
    operands.output.memory = memory_of(output);
    std::unique_lock lock(mutex_);
    if (latest_shape_ != shape) {
      VKNORM_LET(bytes, operator_->scratch_bytes(backend()->profile(), operands));
      std::tie(latest_shape_, latest_scratch_bytes_) = std::pair(shape, bytes);
    }
    ncnn::VkMat workspace;
    VKNORM_LET(scratch, take_scratch(latest_scratch_bytes_, workspace, opt));
    lock.unlock();
    operands.scratch = scratch;
    if (observer != nullptr) observer->begin_call(*this, operands);
    NcnnRecorder recorder(*backend(), cmd);
    return operator_->forward(recorder, operands);
  }

 private:
  /// `describe`, with the output that a new blob of the same sizes and packing would be.
  Status lay_out(const BlobShape& shape, Operands& operands) const {
    VKNORM_TRY(check_storage(shape));
    // The input's strides may be larger, as in a KV cache.
    VKNORM_TRY(describe(BlobShape::on_gpu(shape.sizes(), shape.type, shape.n, shape.pack), operands));
    operands.output = operands.input;
    return describe(shape, operands);
  }

  std::optional<vknorm::Layer> operator_;

  // Shapes mostly repeat, and asking for the size of the scratch would plan every call twice.
  mutable std::mutex mutex_;
  mutable std::optional<BlobShape> latest_shape_;
  mutable uint64_t latest_scratch_bytes_ = 0;
};

}  // namespace vknorm::plugin
