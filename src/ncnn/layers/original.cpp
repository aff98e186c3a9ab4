#include "ncnn/layers/original.h"

#include <cstring>

namespace vknorm::plugin {
namespace {

/// Gives a layer copies of its weights, since those may lie in a buffer that the program reuses.
struct CopyingModel : ncnn::ModelBin {
  explicit CopyingModel(const ncnn::ModelBin& given) : model(&given) {}

  using ModelBin::load;
  ncnn::Mat load(int count, int storage) const override {
    ncnn::Mat vector = model->load(count, storage).clone();
    if (!vector.empty() && vector.elemsize == sizeof(float)) floats.push_back(vector);
    has_loaded = true;
    return vector;
  }

  const ncnn::ModelBin* model;
  mutable HostBlobs floats;
  mutable bool has_loaded = false;
};

#if NCNN_BATCH
void copy_item(const ncnn::Mat& item, ncnn::Mat place, const ncnn::Option& /*opt*/) {
  std::memcpy(place.data, item.data, item.total() * item.elemsize);
}

void copy_item(const ncnn::VkMat& item, ncnn::VkMat place, const ncnn::Option& opt, ncnn::VkCompute& cmd) {
  cmd.record_clone(item, place, opt);
}
#endif

/// Most layers take one item of a batch at a time, and an input without a batch goes with every item. `cmd`
/// is a VkCompute for VkMats, and nothing for Mats.
template <typename Blob, typename Allocator, typename... Command>
int run_batch(const ncnn::Layer& layer, const std::vector<Blob>& inputs, std::vector<Blob>& outputs,
              [[maybe_unused]] Allocator* allocator, const ncnn::Option& opt, Command&... cmd) {
  const auto run_item = [&](const std::vector<Blob>& in, std::vector<Blob>& out) {
    return layer.one_blob_only ? layer.forward(in[0], out[0], cmd..., opt)
                               : layer.forward(in, out, cmd..., opt);
  };
#if NCNN_BATCH
  const int count = inputs.empty() ? 1 : std::ranges::max(inputs, {}, &Blob::n).n;
  if (count > 1 && !layer.support_batch) {
    std::vector results(count, outputs);
    for (int index = 0; index < count; ++index) {
      std::vector<Blob> items;
      for (const Blob& input : inputs) {
        if (input.n != 1 && input.n != count)
          return report(layer, invalid("it has batches of ", input.n, " and ", count));
        items.push_back(batch_item(input, index));
      }
      VKNORM_TRY_NCNN(run_item(items, results[index]));
    }
    // The copies come last: ncnn puts no barrier between a copy and a dispatch that reuses its source's
    // memory.
    for (size_t top = 0; top < outputs.size(); ++top) {
      outputs[top].create_like(results[0][top], count, allocator);
      if (outputs[top].empty()) return report(layer, out_of_memory());
      for (int index = 0; index < count; ++index)
        copy_item(results[index][top], outputs[top].batch(index), opt, cmd...);
    }
    return 0;
  }
#endif
  return run_item(inputs, outputs);
}

}  // namespace

int Original::load_model(const ncnn::ModelBin& model) {
  if (!options_.is_lazy && !options_.shares_weights) return layer_->load_model(model);
  const CopyingModel copies(model);
  const int code = layer_->load_model(copies);
  if (options_.shares_weights) weights_.keep(std::move(copies.floats));
  must_upload_ = copies.has_loaded;
  return code;
}

// The other bits of a feature mask mean nothing to the layers that the plugin replaces.
ncnn::Option Original::masked(ncnn::Option opt) const {
  if ((layer_->featmask & 1) != 0) opt.use_fp16_arithmetic = false;
  if ((layer_->featmask & 2) != 0) opt.use_fp16_packed = opt.use_fp16_storage = false;
  if ((layer_->featmask & 4) != 0) opt.use_bf16_packed = opt.use_bf16_storage = false;
  return opt;
}

int Original::create_pipeline(const ncnn::Option& opt) {
  pipeline_options_ = masked(opt);
  return options_.is_lazy ? 0 : layer_->create_pipeline(pipeline_options_);
}

int Original::upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) {
  upload_options_ = masked(opt);
  VKNORM_TRY_NCNN(report(*layer_, weights_.upload(cmd, opt)));
  return options_.is_lazy || !layer_->support_vulkan ? 0 : layer_->upload_model(cmd, upload_options_);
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
    return report(*layer_, invalid("ncnn could not create its pipelines"));
  }
  has_pipeline_ = true;
  if (must_upload_ && layer_->support_vulkan) {
    ncnn::VkTransfer transfer(layer_->vkdev);
    if (layer_->upload_model(transfer, upload_options_) != 0 || transfer.submit_and_wait() != 0)
      return report(*layer_, invalid("ncnn could not upload its weights"));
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
    HostBlobs argument(1);
    HostBlobs result(1);
    VKNORM_TRY_NCNN(download(inputs[0], argument[0], cmd, net_opt));
    VKNORM_TRY_NCNN(run_batch(*layer_, argument, result, opt.blob_allocator, opt));
    cmd.record_upload(result[0], outputs[0], net_opt);
    return outputs[0].empty() ? report(*layer_, out_of_memory()) : 0;
  }
  for (ncnn::VkMat& input : inputs) repack(*layer_, input, cmd, opt);
  if (may_overwrite && layer_->one_blob_only && layer_->support_inplace && batch_size(inputs[0]) == 1)
    return layer_->forward_inplace(outputs[0] = inputs[0], cmd, opt);
  return run_batch(*layer_, inputs, outputs, opt.blob_vkallocator, opt, cmd);
}

int Original::run_on_host(HostBlobs& table, const ncnn::Option& opt) const {
  HostBlobs inputs;
  for (const int bottom : layer_->bottoms) inputs.push_back(as_plain_floats(table[bottom], opt));
  if (layer_->one_blob_only && inputs[0].empty()) return report(*layer_, invalid("the input blob is empty"));
  HostBlobs outputs(layer_->tops.size());
  VKNORM_TRY_NCNN(run_batch(*layer_, inputs, outputs, opt.blob_allocator, masked(opt)));
  for (size_t position = 0; const int top : layer_->tops) table[top] = outputs[position++];
  for (const int bottom : layer_->bottoms) {
    if (opt.lightmode) table[bottom].release();
  }
  return 0;
}

ncnn::Mat as_plain_floats(const ncnn::Mat& blob, const ncnn::Option& opt) {
  ncnn::Mat unpacked = blob;
  if (blob.elempack > 1) ncnn::convert_packing(blob, unpacked, 1, opt);
  if (unpacked.elembits() != 16) return unpacked;
  const auto widen = opt.use_bf16_storage ? ncnn::cast_bfloat16_to_float32 : ncnn::cast_float16_to_float32;
  widen(std::exchange(unpacked, {}), unpacked, opt);
  return unpacked;
}

void repack(const ncnn::Layer& layer, ncnn::VkMat& blob, ncnn::VkCompute& cmd, const ncnn::Option& opt) {
  if (blob.empty() || is_kv_cache(blob, opt)) return;
  int pack = layer.support_vulkan_packing && BlobShape(blob).sizes()[0] % 4 == 0 ? 4 : 1;
  if (layer.support_vulkan_packing && layer.support_vulkan_any_packing) pack = blob.elempack;
  if (blob.elempack != pack) layer.vkdev->convert_packing(std::exchange(blob, {}), blob, pack, cmd, opt);
}

int download(const ncnn::VkMat& blob, ncnn::Mat& copy, ncnn::VkCompute& cmd, ncnn::Option opt) {
  opt.use_packing_layout = false;
  cmd.record_download(blob, copy, opt);
  const int code = cmd.submit_and_wait();
  cmd.reset();
  return code;
}

}  // namespace vknorm::plugin
