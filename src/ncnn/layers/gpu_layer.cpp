#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {
namespace {

constexpr size_t kScratchUnit = 16;

/// Its address, in Layer::userdata, tells the plugin's layers from others without RTTI.
void* plugin_mark() {
  static char mark;
  return &mark;
}

ncnn::VkMat allocate_scratch(uint32_t units, const ncnn::Option& opt) {
  ncnn::VkMat scratch(static_cast<int>(units), kScratchUnit, opt.workspace_vkallocator);
  if (scratch.empty()) return scratch;
  // ncnn hands out memory that commands still in flight may be using, and relies on the barrier of a layer's
  // input to wait for them. That input may need no barrier.
  scratch.data->access_flags = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  scratch.data->stage_flags = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  return scratch;
}

}  // namespace

// Net would copy a shared input for a layer with support_inplace; reuse_or_allocate never has to.
void take_any_gpu_blob(ncnn::Layer& layer) {
  layer.one_blob_only = layer.support_vulkan = true;
  layer.support_vulkan_packing = layer.support_vulkan_any_packing = true;
#if NCNN_BATCH
  layer.support_batch = true;
#endif
}

GpuLayer::GpuLayer(const Registration& registration) : registration_(registration) {
  userdata = plugin_mark();
  take_any_gpu_blob(*this);
}

GpuLayer* GpuLayer::from(ncnn::Layer* layer) {
  return layer->userdata == plugin_mark() ? static_cast<GpuLayer*>(layer) : nullptr;
}

int GpuLayer::create_pipeline(const ncnn::Option& opt) {
  support_vulkan = vkdev != nullptr && opt.use_vulkan_compute;
  support_inplace = !support_vulkan && one_blob_only;
  if (!support_vulkan) return 0;
  if (!backend_) {
    Result<std::shared_ptr<NcnnBackend>> created = NcnnBackend::create(vkdev, opt, registration_.probe);
    if (!created.ok()) return report(*this, created.status());
    backend_ = *std::move(created);
  }
  core_ = make_core();
  if (const int code = report(*this, core_->create_pipeline(backend_))) return code;
  if (!superseded_) prepare_for_hint(opt);
  return 0;
}

// The weights stay on the device, as those of ncnn's layers do, for a later create_pipeline.
int GpuLayer::destroy_pipeline(const ncnn::Option& /*opt*/) {
  core_.reset();
  backend_.reset();
  return 0;
}

int GpuLayer::upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) {
  return report(*this, weights_.upload(cmd, opt));
}

void GpuLayer::supersede(GpuLayer& inner) {
  inner_ = &inner;
  inner.superseded_ = true;
}

// A hint binds nobody, so what is wrong with it is left for forward to report on a real blob.
void GpuLayer::prepare_for_hint(const ncnn::Option& opt) const {
  if (!core_ || bottom_shapes.empty() || bottom_shapes[0].total() == 0) return;
  const BlobShape shape = BlobShape::on_gpu(bottom_shapes[0], blob_type(opt));
  Operands operands;
  if (lay_out(shape, operands).ok() && core_->prepare(operands).ok()) return;
  if (inner_ != nullptr) inner_->prepare_for_hint(opt);
}

// A feature mask changes the options that a layer sees, but Net does not convert the blobs that it gets.
DType GpuLayer::blob_type(const ncnn::Option& opt) const {
  const ncnn::Option& unmasked = registration_.net != nullptr && featmask != 0 ? registration_.net->opt : opt;
  if (unmasked.use_bf16_storage || unmasked.use_bf16_packed) return DType::bf16;
  return unmasked.use_fp16_storage || unmasked.use_fp16_packed ? DType::f16 : DType::f32;
}

Status GpuLayer::lay_out(const BlobShape& shape, Operands& operands) const {
  if ((shape.bits != 32 && shape.bits != 16) || (shape.pack != 1 && shape.pack != 4)) {
    return invalid("expected 16-bit or 32-bit floats in packs of 1 or 4, but got ", shape.bits,
                   " bits in packs of ", shape.pack);
  }
  VKNORM_TRY(describe(shape, operands));
  operands.output = operands.input;
  return {};
}

Status GpuLayer::reuse_or_allocate(const ncnn::VkMat& blob, ncnn::VkMat& result, Tensor& operand,
                                   const ncnn::Option& opt) const {
  const bool reusable = registration_.net != nullptr && is_last_use(blob, opt);
  ncnn::VkMat fresh;
  if (!reusable) fresh.create_like(blob, opt.blob_vkallocator);
  result = reusable ? blob : fresh;
  if (result.empty()) return out_of_memory();
  operand.memory = memory_of(result);
  return {};
}

int GpuLayer::forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
                      const ncnn::Option& opt) const {
  if (input.empty()) return report(*this, invalid("the input blob is empty"));
  Operands operands;
  if (const int code = report(*this, lay_out(BlobShape(input, blob_type(opt)), operands))) return code;
  return report(*this, record(input, output, operands, cmd, opt));
}

int GpuLayer::forward(const ncnn::Mat& input, ncnn::Mat& output, const ncnn::Option& opt) const {
  output = input.clone(opt.blob_allocator);
  return output.empty() && !input.empty() ? report(*this, out_of_memory()) : forward_inplace(output, opt);
}

Status GpuLayer::record(const ncnn::VkMat& input, ncnn::VkMat& output, Operands& operands,
                        ncnn::VkCompute& cmd, const ncnn::Option& opt) const {
  if (!core_) return invalid("it was not loaded for Vulkan");
  const BlobShape shape(input, blob_type(opt));
  operands.input.memory = memory_of(input);
  VKNORM_TRY(reuse_or_allocate(input, output, operands.output, opt));
  NcnnRecorder recorder(*backend_, cmd);
  // Shapes mostly repeat, and asking the core for the size of the scratch would plan every call twice.
  uint32_t units = scratch_units_.get(shape) - 1;
  for (bool asks = units == UINT32_MAX;; asks = true) {
    operands.scratch = {};
    if (asks) {
      VKNORM_LET(needed, core_->scratch_bytes(backend_->profile(), operands));
      if (needed / kScratchUnit >= INT32_MAX) return out_of_memory();
      units = static_cast<uint32_t>(ceil_div(static_cast<int64_t>(needed), kScratchUnit));
      scratch_units_.set(shape, units + 1);
    }
    ncnn::VkMat scratch;
    if (units > 0) {
      scratch = allocate_scratch(units, opt);
      if (scratch.empty()) return out_of_memory();
      operands.scratch = memory_of(scratch);
    }
    Status status = core_->forward(recorder, operands);
    if (asks || status.code() != StatusCode::invalid_input) return status;
  }
}

}  // namespace vknorm::plugin
