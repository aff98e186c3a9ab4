#include "ncnn/layers/conversions.h"

#include <cstring>

namespace vknorm::plugin {
namespace {

#if NCNN_BATCH
void copy_item(const ncnn::Mat& item, ncnn::Mat place, const ncnn::Option& /*opt*/) {
  std::memcpy(place.data, item.data, item.total() * item.elemsize);
}

void copy_item(const ncnn::VkMat& item, ncnn::VkMat place, const ncnn::Option& opt, ncnn::VkCompute& cmd) {
  cmd.record_clone(item, place, opt);
}
#endif

/// `cmd` is a VkCompute for VkMats, and nothing for Mats.
template <typename Blob, typename Allocator, typename... Command>
int run_items(const ncnn::Layer& layer, const std::vector<Blob>& inputs, std::vector<Blob>& outputs,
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
          return log_status(layer, invalid("it has batches of ", input.n, " and ", count));
        items.push_back(batch_item(input, index));
      }
      VKNORM_TRY_NCNN(run_item(items, results[index]));
    }
    // The copies come last: ncnn puts no barrier between a copy and a dispatch that reuses its source's
    // memory.
    for (size_t top = 0; top < outputs.size(); ++top) {
      outputs[top].create_like(results[0][top], count, allocator);
      if (outputs[top].empty()) return log_status(layer, out_of_memory());
      for (int index = 0; index < count; ++index)
        copy_item(results[index][top], outputs[top].batch(index), opt, cmd...);
    }
    return 0;
  }
#endif
  return run_item(inputs, outputs);
}

int packing_for(const ncnn::Layer& layer, const ncnn::VkMat& blob) {
  if (!layer.support_vulkan_packing) return 1;
  if (layer.support_vulkan_any_packing) return blob.elempack;
  return BlobShape(blob).sizes()[0] % 4 == 0 ? 4 : 1;
}

}  // namespace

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
  const int pack = packing_for(layer, blob);
  if (blob.elempack != pack) layer.vkdev->convert_packing(std::exchange(blob, {}), blob, pack, cmd, opt);
}

void convert(const ncnn::Layer& layer, ncnn::VkMat& blob, DType type, ncnn::VkCompute& cmd,
             const ncnn::Option& opt) {
  if (blob.empty() || blob.elembits() == 8 * element_bytes(type)) return repack(layer, blob, cmd, opt);
  const int code_of_type = type == DType::f32 ? 1 : (type == DType::f16 ? 2 : 5);
  const int pack = packing_for(layer, blob);
  layer.vkdev->convert_packing(std::exchange(blob, {}), blob, pack, code_of_type, cmd, opt);
}

Status record_once(const Operation& operation, Program program, const std::shared_ptr<NcnnBackend>& backend,
                   ncnn::VkCompute& cmd, const ncnn::Option& opt) {
  VKNORM_LET(bytes, scratch_bytes(operation, backend->profile(), program));
  ncnn::VkMat workspace;
  VKNORM_LET(scratch, take_scratch(bytes, workspace, opt));
  program.scratch = scratch;
  NcnnRecorder recorder(*backend, cmd);
  return Runner(operation, backend).record(recorder, program);
}

Status record_copy(const Tensor& source, const Tensor& target, float factor,
                   const std::shared_ptr<NcnnBackend>& backend, ncnn::VkCompute& cmd,
                   const ncnn::Option& opt) {
  Program program = {.computes_statistics = false};
  program.add(kInputOperand, &source);
  program.add(kOutputOperand, &target);
  program.steps.add({shader::kMultiplyStep, program.steps.reduce(), shader::kNoSlot, factor});
  return record_once({.op = Op::rmsnorm}, program, backend, cmd, opt);
}

int download(const ncnn::Layer& layer, const ncnn::VkMat& blob, ncnn::Mat& copy, ncnn::VkCompute& cmd,
             ncnn::Option opt) {
  if (blob.empty()) return log_status(layer, out_of_memory());
  opt.use_packing_layout = false;
  cmd.record_download(blob, copy, opt);
  const int code = cmd.submit_and_wait();
  cmd.reset();
  return code;
}

int run_batch(const ncnn::Layer& layer, const HostBlobs& inputs, HostBlobs& outputs,
              const ncnn::Option& opt) {
  return run_items(layer, inputs, outputs, opt.blob_allocator, opt);
}

int run_batch(const ncnn::Layer& layer, const GpuBlobs& inputs, GpuBlobs& outputs, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) {
  return run_items(layer, inputs, outputs, opt.blob_vkallocator, opt, cmd);
}

}  // namespace vknorm::plugin
