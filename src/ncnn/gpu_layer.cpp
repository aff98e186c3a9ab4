#include "ncnn/gpu_layer.h"

#include <string>

#include "base/errors.h"

namespace vknorm::plugin {
namespace {

constexpr int kOutOfMemory = -100;  // ncnn's code for it.

/// Its address, in Layer::userdata, tells the plugin's layers from others without RTTI.
void* plugin_mark() {
  static char mark;
  return &mark;
}

bool stores_bf16(const ncnn::Option& opt) {
  return opt.use_bf16_storage || opt.use_bf16_packed;
}

bool stores_16_bits(const ncnn::Option& opt) {
  return stores_bf16(opt) || opt.use_fp16_storage || opt.use_fp16_packed;
}

ncnn::VkMat allocate_scratch(uint64_t bytes, const ncnn::Option& opt) {
  constexpr size_t kUnit = 16;
  ncnn::VkMat scratch(static_cast<int>((bytes + kUnit - 1) / kUnit), kUnit, opt.workspace_vkallocator);
  if (scratch.empty()) return scratch;
  // ncnn hands out memory that commands still in flight may be using, and relies on the barrier of a layer's
  // input to wait for them. A dispatch that only clears the scratch has no input.
  scratch.data->access_flags = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  scratch.data->stage_flags = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  return scratch;
}

}  // namespace

GpuLayer::GpuLayer(const Registration& registration) : registration_(registration) {
  userdata = plugin_mark();
  one_blob_only = true;
  // Net would copy a shared input for a layer that works in place; reuse_or_allocate never has to.
  support_inplace = false;
  support_vulkan = true;
  support_vulkan_packing = true;
  support_vulkan_any_packing = true;
#if NCNN_BATCH
  support_batch = true;
#endif
}

GpuLayer* GpuLayer::from(ncnn::Layer* layer) {
  return layer->userdata == plugin_mark() ? static_cast<GpuLayer*>(layer) : nullptr;
}

int GpuLayer::create_pipeline(const ncnn::Option& opt) {
  if (vkdev == nullptr || !opt.use_vulkan_compute) {
    support_vulkan = false;
    support_inplace = one_blob_only;
    return 0;
  }
  if (!backend_) {
    Result<std::shared_ptr<NcnnBackend>> shared = NcnnBackend::shared(vkdev, opt, registration_.probe);
    if (!shared.ok()) return report(shared.status());
    backend_ = *std::move(shared);
  }
  core_ = make_core();
  if (const Status status = core_->create_pipeline(backend_); !status.ok()) return report(status);
  prepare_for_hint(opt);
  return 0;
}

int GpuLayer::destroy_pipeline(const ncnn::Option& /*opt*/) {
  weights_.release_device_copy();
  core_.reset();
  backend_.reset();
  return 0;
}

int GpuLayer::upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) {
  return weights_.upload(cmd, opt) ? 0 : report_out_of_memory();
}

// A hint binds nobody, so what is wrong with it is left for forward to report on a real blob.
void GpuLayer::prepare_for_hint(const ncnn::Option& opt) const {
  if (!core_ || bottom_shapes.empty() || bottom_shapes[0].total() == 0) return;
  const int bits = stores_16_bits(blob_options(opt)) ? 16 : 32;
  Operands operands;
  if (!describe(BlobShape::on_gpu(bottom_shapes[0], bits), operands).ok()) return;
  operands.input.type = storage_type(bits, opt);
  complete_hinted(operands);
  static_cast<void>(core_->prepare(operands));
}

// A feature mask changes the options that a layer sees, but Net does not convert the blobs that it gets.
const ncnn::Option& GpuLayer::blob_options(const ncnn::Option& opt) const {
  return registration_.net != nullptr && featmask != 0 ? registration_.net->opt : opt;
}

DType GpuLayer::storage_type(int bits, const ncnn::Option& opt) const {
  if (bits == 32) return DType::f32;
  return stores_bf16(blob_options(opt)) ? DType::bf16 : DType::f16;
}

Tensor GpuLayer::locate(Tensor layout, const ncnn::VkMat& blob, const ncnn::Option& opt) const {
  layout.type = storage_type(blob.elembits(), opt);
  layout.memory = memory_of(blob);
  return layout;
}

// In light mode Net drops a layer's inputs after the call. It holds two references until then: its table of
// blobs, and the argument.
ncnn::VkMat GpuLayer::reuse_or_allocate(const ncnn::VkMat& blob, const ncnn::Option& opt) const {
  if (registration_.net != nullptr && opt.lightmode && blob.refcount != nullptr && *blob.refcount == 2)
    return blob;
  ncnn::VkMat fresh;
  fresh.create_like(blob, opt.blob_vkallocator);
  return fresh;
}

Status GpuLayer::describe_input(const ncnn::VkMat& input, const ncnn::Option& opt, Operands& operands) const {
  if (input.empty()) return invalid("the input blob is empty");
  if ((input.elembits() != 32 && input.elembits() != 16) || (input.elempack != 1 && input.elempack != 4)) {
    return invalid("expected 16-bit or 32-bit floats in packs of 1 or 4, but got ", input.elembits(),
                   " bits in packs of ", input.elempack);
  }
  VKNORM_TRY(describe(BlobShape(input), operands));
  operands.input.type = storage_type(input.elembits(), opt);
  operands.input.memory = memory_of(input);
  return {};
}

int GpuLayer::forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
                      const ncnn::Option& opt) const {
  Operands operands;
  if (const Status status = describe_input(input, opt, operands); !status.ok()) return report(status);
  output = reuse_or_allocate(input, opt);
  if (output.empty()) return report_out_of_memory();
  operands.output = locate(operands.input, output, opt);
  return record(operands, cmd, opt);
}

int GpuLayer::forward(const ncnn::Mat& input, ncnn::Mat& output, const ncnn::Option& opt) const {
  output = input.clone(opt.blob_allocator);
  return output.empty() && !input.empty() ? report_out_of_memory() : forward_inplace(output, opt);
}

int GpuLayer::record(Operands& operands, ncnn::VkCompute& cmd, const ncnn::Option& opt) const {
  if (!core_) return report(invalid("it was not loaded for Vulkan"));
  NcnnRecorder recorder(*backend_, cmd);
  // Shapes mostly repeat, and asking the core for the size of the scratch first would plan every call twice.
  uint64_t bytes = most_scratch_bytes_.load(std::memory_order_relaxed);
  while (true) {
    ncnn::VkMat scratch;
    if (bytes > 0) {
      scratch = allocate_scratch(bytes, opt);
      if (scratch.empty()) return report_out_of_memory();
      operands.scratch = memory_of(scratch);
    }
    const Status status = core_->forward(recorder, operands);
    if (status.code() != StatusCode::invalid_input) return report(status);
    const Result<uint64_t> needed = core_->scratch_bytes(backend_->profile(), operands);
    if (!needed.ok() || *needed <= bytes) return report(status);
    bytes = *needed;
    most_scratch_bytes_.store(bytes, std::memory_order_relaxed);
  }
}

int GpuLayer::report(const Status& status) const {
  if (status.ok()) return 0;
  log_error(type + " " + name + ": " + status.message());
  return -1;
}

int GpuLayer::report_out_of_memory() const {
  report({StatusCode::device_failure, "out of memory"});
  return kOutOfMemory;
}

}  // namespace vknorm::plugin
