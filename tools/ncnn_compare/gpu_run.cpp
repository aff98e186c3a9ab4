#include "gpu_run.h"

#include <set>

#include <layer_type.h>

#include "base/errors.h"

namespace vknorm::compare {
namespace {

/// Counts the calls of one of a device's Vulkan functions while it lives.
template <typename Function>
class CallCounter {
 public:
  explicit CallCounter(Function& slot) : slot_(slot) {
    calls = 0;
    real = slot;
    if (real != nullptr) slot = count;
  }
  ~CallCounter() { slot_ = real; }

  static inline int calls = 0;
  static inline Function real = nullptr;

 private:
  /// Not a lambda, since Vulkan has a calling convention of its own on 32-bit Android and Windows.
  template <typename... Arguments>
  static VKAPI_ATTR void VKAPI_CALL count(Arguments... arguments) {
    ++calls;
    real(arguments...);
  }

  Function& slot_;
};

}  // namespace

Census layers_on_cpu(const ncnn::Net& net) {
  Census census;
  for (const ncnn::Layer* layer : net.layers()) {
    if (!layer->support_vulkan && layer->typeindex != ncnn::LayerType::Input) ++census[layer->type];
  }
  return census;
}

bool holds_token_ids(const ncnn::Net& net, int blob) {
  namespace type = ncnn::LayerType;
  // A text file's layers come after those whose blobs they read.
  std::set<int> copies = {blob};
  for (const ncnn::Layer* layer : net.layers()) {
    if (layer->bottoms.empty() || !copies.contains(layer->bottoms[0])) continue;
    if (layer->typeindex == type::Embed) return true;
    for (const int moves : {type::Split, type::Reshape, type::ExpandDims, type::Squeeze, type::Flatten,
                            type::Crop, type::Slice}) {
      if (layer->typeindex == moves) copies.insert(layer->tops.begin(), layer->tops.end());
    }
  }
  return false;
}

GpuRun::GpuRun(const ncnn::Net& net, ncnn::VulkanDevice& device, const std::vector<ncnn::Mat>& inputs)
    : net_(net),
      device_(device),
      inputs_(inputs),
      memory_(&device),
      staging_(&device),
      cmd_(&device),
      uploaded_(inputs.size()) {
  ncnn::Option opt = net.opt;
  opt.blob_vkallocator = opt.workspace_vkallocator = &memory_;
  opt.staging_vkallocator = &staging_;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!holds_token_ids(net, net.input_indexes()[index]))
      cmd_.record_upload(inputs[index], uploaded_[index], opt);
  }
}

Status GpuRun::infer() {
  ncnn::Extractor extractor = net_.create_extractor();
  extractor.set_blob_vkallocator(&memory_);
  extractor.set_workspace_vkallocator(&memory_);
  extractor.set_staging_vkallocator(&staging_);
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const int blob = net_.input_indexes()[index];
    uploaded_[index].empty() ? extractor.input(blob, inputs_[index])
                             : extractor.input(blob, uploaded_[index]);
  }
  std::vector<ncnn::VkMat> outputs(net_.output_indexes().size());
  int code = 0;
  for (size_t index = 0; index < outputs.size() && code == 0; ++index)
    code = extractor.extract(net_.output_indexes()[index], outputs[index], cmd_);
  if (code != 0 || cmd_.submit_and_wait() != 0 || cmd_.reset() != 0)
    return invalid("ncnn cannot compute the outputs on the GPU");
  return {};
}

// ncnn binds the buffers of each dispatch with one call of either function.
Result<std::optional<int>> GpuRun::count_dispatches() {
  VKNORM_TRY(infer());  // The first also uploads.
  const CallCounter pushes(device_.vkCmdPushDescriptorSetWithTemplateKHR);
  const CallCounter updates(device_.vkUpdateDescriptorSetWithTemplateKHR);
  VKNORM_TRY(infer());
  const bool is_shown = device_.info.support_VK_KHR_descriptor_update_template() != 0;
  return is_shown ? std::optional(pushes.calls + updates.calls) : std::nullopt;
}

}  // namespace vknorm::compare
