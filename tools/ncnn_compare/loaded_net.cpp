#include "loaded_net.h"

#include <algorithm>

#include <layer_type.h>

#include "base/errors.h"
#include "blobs.h"
#include "hook.h"
#include "ncnn/layers/gpu_layer.h"
#include "ncnn_setup.h"
#include "vknorm/ncnn.h"

namespace vknorm::compare {
namespace {

/// With an allocator of its own, a KV cache has room to grow in place. Older releases copy it every time.
void set_cache_allocator(auto& extractor, ncnn::VkAllocator* allocator) {
  if constexpr (requires { extractor.set_kvcache_vkallocator(allocator); })
    extractor.set_kvcache_vkallocator(allocator);
}

/// ncnn does not check this, and would attend to whatever lies behind a cache with too few heads.
Status check_cache_shape(const ncnn::Mat& given, const ncnn::VkMat& updated) {
  const int heads = updated.c * updated.elempack;
  if (given.dims == 3 && given.c == heads && given.w == updated.w) return {};
  return invalid("this model's KV cache must be ", heads, "xTOKENSx", updated.w, ", not ",
                 to_string(blobs::shape_of(given)));
}

Status cannot_run_on_gpu() {
  return invalid("ncnn cannot compute the outputs on the GPU");
}

}  // namespace

Result<ncnn::VulkanDevice*> open_device(const Request& request) {
  VKNORM_LET(index, ncnn_setup::choose_device(request.device));
  if (use_tuning_file(request.tuning_file) != 0) return invalid("cannot use ", request.tuning_file);
  return ncnn::get_gpu_device(index);
}

void set_up_for_gpu(ncnn::Net& net, const Request& request, ncnn::VulkanDevice& device) {
  net.opt = ncnn_setup::options_for(request.precision.storage);
  net.opt.num_threads = request.threads;
  net.opt.use_fp16_arithmetic = request.precision.computes_in_f16();
  net.opt.use_bf16_storage &= device.info.support_bf16_storage();  // Release 20260113 does not check.
  net.opt.use_vulkan_compute = true;
  net.set_vulkan_device(&device);
}

Result<std::unique_ptr<LoadedNet>> LoadedNet::on_gpu(const Model& model, const Request& request,
                                                     Variant variant, ncnn::VulkanDevice& device) {
  auto loaded = std::make_unique<LoadedNet>(model);
  ncnn::Net& net = loaded->net_;
  set_up_for_gpu(net, request, device);
  VKNORM_TRY(load_graph(net, model.files, variant, request.disable));
  VKNORM_TRY(load_weights(net, model));
  loaded->gpu_.emplace(device);
  return loaded;
}

// With the plugin, whose CPU norms are ncnn's own, but refuse a blob that their weights do not fit.
Result<std::unique_ptr<LoadedNet>> LoadedNet::reference(const Model& model, const Request& request) {
  auto loaded = std::make_unique<LoadedNet>(model);
  ncnn::Net& net = loaded->net_;
  net.opt = ncnn_setup::options_for(DType::f32);
  net.opt.num_threads = request.threads;
  // ncnn's optimized attention keeps a KV cache in a layout of its own, and would misread the one that we
  // give it.
  if (std::ranges::any_of(model.inputs, &Input::is_kv_cache))
    net.register_custom_layer("SDPA", [](void* /*unused*/) { return ncnn::create_layer_naive("SDPA"); });
  VKNORM_TRY(load_graph(net, model.files, Variant::plugin));
  VKNORM_TRY(load_weights(net, model));
  // On packed blobs those norms use a reciprocal root that is good to only 12 bits, which would hide every
  // smaller error.
  for (ncnn::Layer* layer : net.layers()) layer->support_packing &= plugin::GpuLayer::from(layer) == nullptr;
  return loaded;
}

ncnn::Extractor LoadedNet::fed_extractor(InputsOn place) {
  ncnn::Extractor extractor = net_.create_extractor();
  if (place == InputsOn::gpu) {
    extractor.set_blob_vkallocator(&gpu_->memory);
    extractor.set_workspace_vkallocator(&gpu_->memory);
    extractor.set_staging_vkallocator(&gpu_->staging);
  }
  for (size_t index = 0; index < model_.inputs.size(); ++index) {
    const Input& input = model_.inputs[index];
    if (gpu_ && input.is_kv_cache()) set_cache_allocator(extractor, &gpu_->cache_memory);
    const bool is_uploaded = gpu_ && index < gpu_->inputs.size() && !gpu_->inputs[index].empty();
    if (is_uploaded && (place == InputsOn::gpu || input.is_kv_cache())) {
      extractor.input(input.blob, gpu_->inputs[index]);
    } else {
      extractor.input(input.blob, input.values);
    }
  }
  return extractor;
}

Status LoadedNet::submit() {
  return gpu_->cmd.submit_and_wait() == 0 && gpu_->cmd.reset() == 0 ? Status() : cannot_run_on_gpu();
}

Status LoadedNet::upload_inputs() {
  if (!gpu_->inputs.empty()) return {};
  ncnn::Option opt = net_.opt;
  opt.blob_vkallocator = opt.workspace_vkallocator = &gpu_->memory;
  opt.staging_vkallocator = &gpu_->staging;
  std::vector<ncnn::VkMat> uploaded(model_.inputs.size());
  ncnn::Extractor extractor = fed_extractor(InputsOn::gpu);
  for (size_t index = 0; index < uploaded.size(); ++index) {
    const Input& input = model_.inputs[index];
    if (input.is_token_ids || input.values.empty()) continue;
    if (!input.is_kv_cache()) {
      gpu_->cmd.record_upload(input.values, uploaded[index], opt);
      continue;
    }
    // The attention layer gives the cache the layout that it has in a running decoder. The tokens that it
    // appends meanwhile are dropped again, so that every inference finds the same ones.
    if (extractor.extract(input.updated_cache, uploaded[index], gpu_->cmd) != 0) return cannot_run_on_gpu();
    VKNORM_TRY(check_cache_shape(input.values, uploaded[index]));
    uploaded[index].h = input.values.h;
  }
  gpu_->inputs = std::move(uploaded);
  return submit();
}

Status LoadedNet::infer() {
  if (gpu_ && std::ranges::any_of(model_.inputs, &Input::is_kv_cache)) VKNORM_TRY(upload_inputs());
  ncnn::Extractor extractor = fed_extractor(InputsOn::host);
  outputs_.assign(model_.outputs.size(), {});
  for (size_t index = 0; index < outputs_.size(); ++index)
    VKNORM_TRY(extract(extractor, model_.outputs[index], outputs_[index]));
  return {};
}

// An empty blob is no failure: a detector may find nothing.
Status LoadedNet::extract(ncnn::Extractor& extractor, int blob, ncnn::Mat& values) const {
  if (extractor.extract(blob, values) == 0) return {};
  return invalid("ncnn cannot compute ", net_.blobs()[blob].name, " from these inputs");
}

Result<std::vector<float>> LoadedNet::values_of(int blob) {
  ncnn::Extractor extractor = fed_extractor(InputsOn::host);
  ncnn::Mat values;
  VKNORM_TRY(extract(extractor, blob, values));
  return blobs::read_blob(values);
}

Outputs LoadedNet::outputs() const {
  Outputs values;
  for (const ncnn::Mat& output : outputs_) values.push_back(blobs::read_blob(output));
  return values;
}

Status LoadedNet::infer_without_transfers() {
  VKNORM_TRY(upload_inputs());
  ncnn::Extractor extractor = fed_extractor(InputsOn::gpu);
  std::vector<ncnn::VkMat> outputs(model_.outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (extractor.extract(model_.outputs[index], outputs[index], gpu_->cmd) != 0) return cannot_run_on_gpu();
  }
  return submit();
}

// ncnn binds the buffers of each dispatch with one call of either function.
Result<bool> LoadedNet::watch_dispatches(const std::function<void()>& note) {
  VKNORM_TRY(upload_inputs());
  ncnn::VulkanDevice& device = gpu_->device;
  const auto on_binding = [&](void* /*handle*/) { note(); };
  const Hook pushes(device.vkCmdPushDescriptorSetWithTemplateKHR, on_binding);
  const Hook updates(device.vkUpdateDescriptorSetWithTemplateKHR, on_binding);
  VKNORM_TRY(infer_without_transfers());
  return device.info.support_VK_KHR_descriptor_update_template() != 0;
}

Census LoadedNet::layers_on_cpu() const {
  Census census;
  for (const ncnn::Layer* layer : net_.layers()) {
    if (!layer->support_vulkan && layer->typeindex != ncnn::LayerType::Input) ++census[layer->type];
  }
  return census;
}

}  // namespace vknorm::compare
