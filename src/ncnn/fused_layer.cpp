#include "ncnn/fused_layer.h"

#include <algorithm>

#include "base/errors.h"

namespace vknorm::plugin {
namespace {

#if NCNN_BATCH
/// Copies `item` into its place in a batch of `count`, which the first item creates. False if out of memory.
bool store_item(const ncnn::VkMat& item, int index, int count, ncnn::VkMat& batch, const ncnn::Option& opt,
                ncnn::VkCompute& cmd) {
  if (index == 0) batch.create_like(item, count, opt.blob_vkallocator);
  if (batch.empty()) return false;
  ncnn::VkMat slot = batch.batch(index);
  cmd.record_clone(item, slot, opt);
  return true;
}

bool store_item(const ncnn::Mat& item, int index, int count, ncnn::Mat& batch, const ncnn::Option& opt) {
  if (index == 0) batch.create_like(item, count, opt.blob_allocator);
  if (batch.empty()) return false;
  std::copy_n(static_cast<const char*>(item.data), item.total() * item.elemsize,
              static_cast<char*>(batch.batch(index).data));
  return true;
}
#endif

/// The chain's own layers, one after another, on blobs without a batch.
template <typename Blob, typename... Command>
int run_chain(const Chain& chain, const std::vector<Blob>& inputs, std::vector<Blob>& outputs,
              ncnn::Option opt, Command&... cmd) {
  opt.lightmode = false;  // The sum must outlive the norm.
  Blob value = inputs[0];
  if (chain.add != nullptr) {
    std::vector<Blob> sum(1);
    if (const int code = chain.add->forward(inputs, sum, cmd..., opt); code != 0) return code;
    value = sum[0];
    std::fill(outputs.begin() + 1, outputs.end(), value);
  }
  const ncnn::Layer* norm = chain.norm;
  for (const ncnn::Layer* layer : {chain.permute_before, norm, chain.permute_after}) {
    if (layer == nullptr) continue;
    Blob next;
    if (const int code = layer->forward(value, next, cmd..., opt); code != 0) return code;
    value = next;
  }
  outputs[0] = value;
  return chain.activation_layer == nullptr ? 0
                                           : chain.activation_layer->forward_inplace(outputs[0], cmd..., opt);
}

}  // namespace

FusedLayer::FusedLayer(const Chain& chain) : GpuLayer(chain.norm->registration()), chain_(chain) {
  one_blob_only = false;
  // An add and a Permute expect the packing that Net would have given them.
  support_vulkan_any_packing = chain.add == nullptr && chain.permute_before == nullptr;
  vkdev = chain.norm->vkdev;
  featmask = chain.norm->featmask;
}

vknorm::Layer FusedLayer::make_core() const {
  return chain_.norm->make_core(chain_.activation, chain_.permute_before != nullptr);
}

Status FusedLayer::describe(const BlobShape& shape, Operands& operands) const {
  if (chain_.permute_before == nullptr) return chain_.norm->describe(shape, operands);
  operands.input = shape.as_channels();
  chain_.norm->add_weights(operands);
  return {};
}

void FusedLayer::complete_hinted(Operands& operands) const {
  operands.output = operands.input;
  if (chain_.add != nullptr) operands.residual = operands.input;
  if (tops.size() > 1) operands.sum = operands.input;
}

bool FusedLayer::runs_as_one(const std::vector<ncnn::VkMat>& inputs) const {
  const BlobShape shape(inputs[0]);
  if (chain_.add != nullptr &&
      (!shape.same_sizes(BlobShape(inputs[1])) || inputs[0].elemsize != inputs[1].elemsize)) {
    return false;
  }
  // Another affine_size would make the norm take in more axes than the channels.
  return chain_.permute_before == nullptr || (chain_.dims_over_channels[static_cast<size_t>(shape.dims)] &&
                                              chain_.norm->size() == shape.outermost());
}

int FusedLayer::forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs,
                        ncnn::VkCompute& cmd, const ncnn::Option& opt) const {
  if (!runs_as_one(inputs)) return run_separately(inputs, outputs, opt, cmd);

  Operands operands;
  if (const Status status = describe_input(inputs[0], opt, operands); !status.ok()) return report(status);
  outputs[0] = reuse_or_allocate(inputs[0], opt);
  if (outputs[0].empty()) return report_out_of_memory();
  operands.output = locate(operands.input, outputs[0], opt);
  if (chain_.add != nullptr) operands.residual = locate(operands.input, inputs[1], opt);
  if (outputs.size() > 1) {
    const ncnn::VkMat sum = reuse_or_allocate(inputs[1], opt);
    if (sum.empty()) return report_out_of_memory();
    operands.sum = locate(operands.input, sum, opt);
    std::fill(outputs.begin() + 1, outputs.end(), sum);
  }
  return record(operands, cmd, opt);
}

int FusedLayer::forward(const std::vector<ncnn::Mat>& inputs, std::vector<ncnn::Mat>& outputs,
                        const ncnn::Option& opt) const {
  return run_separately(inputs, outputs, opt);
}

template <typename Blob, typename... Command>
int FusedLayer::run_separately(const std::vector<Blob>& inputs, std::vector<Blob>& outputs,
                               const ncnn::Option& opt, Command&... cmd) const {
  if (inputs.front().empty() || inputs.back().empty()) return report(invalid("an input blob is empty"));
#if NCNN_BATCH
  // ncnn's layers take one item at a time, and an input without a batch goes with every item.
  const auto [fewest, count] = std::minmax({inputs.front().n, inputs.back().n});
  if (fewest != 1 && fewest != count) {
    return report(invalid("cannot add batches of ", fewest, " and ", count));
  }
  if (count > 1) {
    // The copies come last: ncnn puts no barrier between a copy and a dispatch that reuses its source's
    // memory.
    std::vector<std::vector<Blob>> results;
    for (int index = 0; index < count; ++index) {
      std::vector<Blob> items(inputs.size());
      std::ranges::transform(inputs, items.begin(),
                             [&](const Blob& input) { return batch_item(input, index); });
      if (const int code = run_chain(chain_, items, results.emplace_back(outputs.size()), opt, cmd...);
          code != 0)
        return code;
    }
    // All tops but the first share the sum.
    for (size_t top = 0; top < std::min<size_t>(outputs.size(), 2); ++top) {
      for (int index = 0; index < count; ++index) {
        const Blob& item = results[static_cast<size_t>(index)][top];
        if (!store_item(item, index, count, outputs[top], opt, cmd...)) return report_out_of_memory();
      }
    }
    for (size_t top = 2; top < outputs.size(); ++top) outputs[top] = outputs[1];
    return 0;
  }
#endif
  return run_chain(chain_, inputs, outputs, opt, cmd...);
}

}  // namespace vknorm::plugin
