// Runs a layer without its net, just as it would run there. `cmd` is a VkCompute for VkMats, and nothing for
// Mats, which are plain floats. Results are ncnn's codes.
#pragma once

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// For a layer of one blob that has no Vulkan version. It waits for all that has been recorded.
inline int run_on_cpu(const ncnn::Layer& layer, const ncnn::VkMat& input, ncnn::VkMat& output,
                      const ncnn::Option& opt, ncnn::VkCompute& cmd) {
  ncnn::Option unpacked = opt;
  unpacked.use_packing_layout = false;
  ncnn::Mat argument;
  cmd.record_download(input, argument, unpacked);
  if (const int code = cmd.submit_and_wait(); code != 0) return code;
  cmd.reset();
  ncnn::Mat result;
  if (const int code = layer.forward(argument, result, unpacked); code != 0) return code;
  cmd.record_upload(result, output, opt);
  return output.empty() ? report(layer, out_of_memory()) : 0;
}

template <typename Blob, typename... Command>
int run_item(const ncnn::Layer& layer, const std::vector<Blob>& inputs, std::vector<Blob>& outputs,
             const ncnn::Option& opt, Command&... cmd) {
  if (!layer.one_blob_only) return layer.forward(inputs, outputs, cmd..., opt);
  if constexpr (sizeof...(cmd) > 0) {
    if (!layer.support_vulkan) return run_on_cpu(layer, inputs[0], outputs[0], opt, cmd...);
  }
  if (!layer.support_inplace || !is_last_use(inputs[0], opt))
    return layer.forward(inputs[0], outputs[0], cmd..., opt);
  outputs[0] = inputs[0];
  return layer.forward_inplace(outputs[0], cmd..., opt);
}

inline void copy_item(const ncnn::Mat& item, ncnn::Mat place, const ncnn::Option& /*opt*/) {
  std::copy_n(static_cast<const char*>(item.data), item.total() * item.elemsize,
              static_cast<char*>(place.data));
}

inline void copy_item(const ncnn::VkMat& item, ncnn::VkMat place, const ncnn::Option& opt,
                      ncnn::VkCompute& cmd) {
  cmd.record_clone(item, place, opt);
}

/// Most layers take one item of a batch at a time, and an input without a batch goes with every item.
template <typename Blob, typename... Command>
int run_batch(const ncnn::Layer& layer, const std::vector<Blob>& inputs, std::vector<Blob>& outputs,
              const ncnn::Option& opt, Command&... cmd) {
#if NCNN_BATCH
  const int count = inputs.empty() ? 1 : std::ranges::max(inputs, {}, batch_size<Blob>).n;
  if (count > 1 && !layer.support_batch) {
    std::vector results(count, outputs);
    for (int index = 0; index < count; ++index) {
      std::vector<Blob> items;
      for (const Blob& input : inputs) {
        if (input.n != 1 && input.n != count)
          return report(layer, invalid("it has batches of ", input.n, " and ", count));
        items.push_back(batch_item(input, index));
      }
      if (const int code = run_item(layer, items, results[index], opt, cmd...); code != 0) return code;
    }
    // The copies come last: ncnn puts no barrier between a copy and a dispatch that reuses its source's
    // memory.
    for (size_t top = 0; top < outputs.size(); ++top) {
      outputs[top].create_like(results[0][top], count, results[0][top].allocator);
      if (outputs[top].empty()) return report(layer, out_of_memory());
      for (int index = 0; index < count; ++index)
        copy_item(results[index][top], outputs[top].batch(index), opt, cmd...);
    }
    return 0;
  }
#endif
  return run_item(layer, inputs, outputs, opt, cmd...);
}

inline void repack(const ncnn::Layer& layer, ncnn::VkMat& blob, const ncnn::Option& opt,
                   ncnn::VkCompute& cmd) {
  const int pack = layer.support_vulkan_packing && BlobShape(blob).outermost() % 4 == 0 ? 4 : 1;
  if (blob.empty() || blob.elempack == pack || !layer.support_vulkan || layer.support_vulkan_any_packing)
    return;
  layer.vkdev->convert_packing(std::exchange(blob, {}), blob, pack, cmd, opt);
}

}  // namespace vknorm::plugin
