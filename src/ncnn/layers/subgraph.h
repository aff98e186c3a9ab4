// Runs some layers of a net without it, just as they would run in it. `cmd` is a VkCompute for VkMats, and
// nothing for Mats, which are plain floats. Results are ncnn's codes.
#pragma once

#include <map>

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

template <typename Blob, typename... Command>
int run_item(const ncnn::Layer& layer, const std::vector<Blob>& inputs, std::vector<Blob>& outputs,
             const ncnn::Option& opt, Command&... cmd) {
  if (!layer.one_blob_only) return layer.forward(inputs, outputs, cmd..., opt);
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
  if (const int count = std::ranges::max(inputs, {}, batch_size<Blob>).n; count > 1 && !layer.support_batch) {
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
  if (blob.empty() || blob.elempack == pack || layer.support_vulkan_any_packing) return;
  layer.vkdev->convert_packing(std::exchange(blob, {}), blob, pack, cmd, opt);
}

struct Subgraph {
  std::vector<const ncnn::Layer*> layers;  ///< In the order in which they run.
  std::vector<int> bottoms;                ///< The blobs that enter,
  std::vector<int> tops;                   ///< and those that leave.

  template <typename Blob, typename... Command>
  int replay(const std::vector<Blob>& inputs, std::vector<Blob>& outputs, const ncnn::Option& opt,
             Command&... cmd) const {
    std::map<int, Blob> blobs;
    for (size_t index = 0; index < bottoms.size(); ++index) blobs[bottoms[index]] = inputs[index];
    for (const ncnn::Layer* layer : layers) {
      std::vector<Blob> arguments;
      for (const int bottom : layer->bottoms) {
        arguments.push_back(blobs[bottom]);
        if constexpr (sizeof...(cmd) > 0) repack(*layer, arguments.back(), opt, cmd...);
        if (arguments.back().empty()) return report(*layer, invalid("an input blob is empty"));
      }
      std::vector<Blob> results(layer->tops.size());
      if (const int code = run_batch(*layer, arguments, results, opt, cmd...); code != 0) return code;
      for (size_t index = 0; index < results.size(); ++index) blobs[layer->tops[index]] = results[index];
      for (size_t index = 0; opt.lightmode && index < arguments.size(); ++index)
        blobs.erase(layer->bottoms[index]);
    }
    std::ranges::transform(tops, outputs.begin(), [&](int top) { return blobs[top]; });
    return 0;
  }
};

}  // namespace vknorm::plugin
