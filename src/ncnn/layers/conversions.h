// What ncnn's Net does to blobs between its layers.
#pragma once

#include "layer/runner.h"
#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// Not every release has KV caches.
bool is_kv_cache(const ncnn::VkMat& blob, const auto& opt) {
  if constexpr (requires { opt.kvcache_vkallocator; })
    return blob.allocator != nullptr && blob.allocator == opt.kvcache_vkallocator;
  return false;
}

/// As Net hands it to a layer on the CPU that takes neither packs nor 16 bits.
ncnn::Mat as_plain_floats(const ncnn::Mat& blob, const ncnn::Option& opt);

/// Gives `blob` the packing that Net would give it for `layer`.
void repack(const ncnn::Layer& layer, ncnn::VkMat& blob, ncnn::VkCompute& cmd, const ncnn::Option& opt);

/// The same, in that type. `opt` tells which type a blob of 16 bits has.
void convert(const ncnn::Layer& layer, ncnn::VkMat& blob, DType type, ncnn::VkCompute& cmd,
             const ncnn::Option& opt);

/// For a call that stores the means of its rows or groups.
inline constexpr OperandUse kMeasuredMean = {"the means", Role::statistic, ShapeRule::statistics};

/// Plans and records a call that is too rare or too small for its plan to be worth keeping.
Status record_once(const Operation& operation, Program program, const std::shared_ptr<NcnnBackend>& backend,
                   ncnn::VkCompute& cmd, const ncnn::Option& opt);

/// Records `target` = `source` * `factor`, for tensors of one shape.
Status record_copy(const Tensor& source, const Tensor& target, float factor,
                   const std::shared_ptr<NcnnBackend>& backend, ncnn::VkCompute& cmd,
                   const ncnn::Option& opt);

/// Waits for all that has been recorded. The copy is not packed.
int download(const ncnn::Layer& layer, const ncnn::VkMat& blob, ncnn::Mat& copy, ncnn::VkCompute& cmd,
             ncnn::Option opt);

/// Runs a layer as Net does: most take one item of a batch at a time, and an input without a batch goes with
/// every item. Results are ncnn's codes.
int run_batch(const ncnn::Layer& layer, const HostBlobs& inputs, HostBlobs& outputs, const ncnn::Option& opt);
int run_batch(const ncnn::Layer& layer, const GpuBlobs& inputs, GpuBlobs& outputs, ncnn::VkCompute& cmd,
              const ncnn::Option& opt);

}  // namespace vknorm::plugin
