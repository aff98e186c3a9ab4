#include "ncnn/layers/original.h"

namespace vknorm::plugin {
namespace {

/// Gives a layer copies of its weights, since those may lie in a buffer that the app reuses.
struct CopyingModel : ncnn::ModelBin {
  explicit CopyingModel(const ncnn::ModelBin& given) : model(&given) {}

  using ModelBin::load;
  ncnn::Mat load(int count, int storage) const override {
    ncnn::Mat vector = own_copy(model->load(count, storage));
    if (!vector.empty() && vector.elemsize == sizeof(float)) floats.push_back(vector);
    has_loaded = true;
    return vector;
  }

  const ncnn::ModelBin* model;
  mutable HostBlobs floats;
  mutable bool has_loaded = false;
};

}  // namespace

int Original::load_model(const ncnn::ModelBin& model) {
  if (!options_.is_lazy && !options_.shared_weights) return layer_->load_model(model);
  const CopyingModel copies(model);
  const int code = layer_->load_model(copies);
  if (options_.shared_weights) weights_.keep(options_.shared_weights(std::move(copies.floats)));
  must_upload_ = copies.has_loaded;
  return code;
}

// The other bits of a feature mask mean nothing to the layers that the plugin replaces.
ncnn::Option Original::masked(ncnn::Option opt) const {
  if ((layer_->featmask & 1) != 0) opt.use_fp16_arithmetic = false;
  if ((layer_->featmask & 2) != 0) opt.use_fp16_packed = opt.use_fp16_storage = false;
  if ((layer_->featmask & 4) != 0) opt.use_bf16_packed = opt.use_bf16_storage = false;
  // Layers on the CPU get unpacked blobs here, and some take for granted that Net packs if it may.
  if (!layer_->support_vulkan) opt.use_packing_layout = false;
  if (options_.is_fp32) opt.use_fp16_arithmetic = opt.use_fp16_uniform = false;
  return options_.is_fp32 ? in_fp32(opt) : opt;
}

int Original::create_pipeline(const ncnn::Option& opt) {
  pipeline_options_ = masked(opt);
  return options_.is_lazy ? 0 : layer_->create_pipeline(pipeline_options_);
}

int Original::upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) {
  upload_options_ = masked(opt);
  VKNORM_TRY_NCNN(log_status(*layer_, weights_.upload(cmd, opt)));
  const bool uses_gpu = layer_->support_vulkan || GpuLayer::from(layer_.get()) != nullptr;
  return options_.is_lazy || !uses_gpu ? 0 : layer_->upload_model(cmd, upload_options_);
}

int Original::destroy_pipeline(const ncnn::Option& opt) {
  return !options_.is_lazy || std::exchange(has_pipeline_, false) ? layer_->destroy_pipeline(masked(opt)) : 0;
}

int Original::prepare_late() {
  // One for all layers, since a net's allocators of weights are not thread-safe. It is never destroyed, since
  // the destructor of a static object may run a net.
  static auto& mutex = *new std::mutex;
  const std::lock_guard lock(mutex);
  if (!has_pipeline_ && layer_->create_pipeline(pipeline_options_) != 0) {
    layer_->destroy_pipeline(pipeline_options_);
    return log_status(*layer_, invalid("ncnn could not create its pipelines"));
  }
  has_pipeline_ = true;
  if (must_upload_ && layer_->support_vulkan) {
    ncnn::VkTransfer transfer(layer_->vkdev);
    if (layer_->upload_model(transfer, upload_options_) != 0 || transfer.submit_and_wait() != 0)
      return log_status(*layer_, invalid("ncnn could not upload its weights"));
  }
  must_upload_ = false;
  return 0;
}

int Original::run(GpuBlobs inputs, GpuBlobs& outputs, bool may_overwrite, ncnn::VkCompute& cmd,
                  const ncnn::Option& net_opt) {
  if (options_.is_lazy) VKNORM_TRY_NCNN(prepare_late());
  ncnn::Option opt = masked(net_opt);
  opt.lightmode = may_overwrite;

  if (!layer_->support_vulkan) {
    has_run_on_cpu = true;
    HostBlobs arguments(inputs.size());
    HostBlobs result(1);
    for (size_t index = 0; index < inputs.size(); ++index)
      VKNORM_TRY_NCNN(download(*layer_, inputs[index], arguments[index], cmd, net_opt));
    VKNORM_TRY_NCNN(run_batch(*layer_, arguments, result, opt));
    cmd.record_upload(result[0], outputs[0], net_opt);
    return outputs[0].empty() ? log_status(*layer_, out_of_memory()) : 0;
  }
  for (ncnn::VkMat& input : inputs)
    options_.is_fp32 ? convert(*layer_, input, DType::f32, cmd, net_opt) : repack(*layer_, input, cmd, opt);
  if (may_overwrite && layer_->one_blob_only && layer_->support_inplace && batch_size(inputs[0]) == 1)
    return layer_->forward_inplace(outputs[0] = inputs[0], cmd, opt);
  return run_batch(*layer_, inputs, outputs, cmd, opt);
}

int Original::run_on_host(HostBlobs& table, const ncnn::Option& opt) const {
  HostBlobs inputs;
  for (const int bottom : layer_->bottoms) inputs.push_back(as_plain_floats(table[bottom], opt));
  if (layer_->one_blob_only && inputs[0].empty())
    return log_status(*layer_, invalid("the input blob is empty"));
  HostBlobs outputs(layer_->tops.size());
  VKNORM_TRY_NCNN(run_batch(*layer_, inputs, outputs, masked(opt)));
  for (size_t position = 0; const int top : layer_->tops) table[top] = outputs[position++];
  for (const int bottom : layer_->bottoms) {
    if (opt.lightmode) table[bottom].release();
  }
  return 0;
}

}  // namespace vknorm::plugin
