#include "ncnn/deferring/moved_layers.h"

#include "ncnn/deferring/hidden_layers.h"
#include "ncnn/layers/host_blobs.h"

namespace vknorm::plugin {
namespace {

/// As Net hands it to a layer that takes neither packs nor 16 bits.
ncnn::Mat plain(const ncnn::Mat& blob, const ncnn::Option& opt) {
  ncnn::Mat unpacked;
  ncnn::convert_packing(blob, unpacked, 1, opt);
  if (unpacked.elembits() != 16) return unpacked;
  ncnn::Mat widened;
  (opt.use_bf16_storage ? ncnn::cast_bfloat16_to_float32 : ncnn::cast_float16_to_float32)(unpacked, widened,
                                                                                          opt);
  return widened;
}

}  // namespace

bool has_host_input(const Graph& graph, const Node& node, const ncnn::Option& opt) {
  const std::vector<ncnn::Mat>* host = host_blobs(*graph.net, opt);
  return host != nullptr && (*host)[node.bottom()].dims != 0;
}

std::optional<int> run_on_host_if_needed(const MovedLayer& layer, ncnn::VkMat& input, ncnn::VkMat& output,
                                         Settler& settler, ncnn::VkCompute& cmd, const ncnn::Option& opt) {
  const Node& node = layer.node;
  std::vector<ncnn::Mat>* host = host_blobs(*layer.graph.net, opt);
  if (host == nullptr) return report(*node.layer, invalid("it can run only within its net"));
  ncnn::Mat& host_input = (*host)[node.bottom()];
  const std::vector<int>& readers = layer.graph.edges[node.top()].readers;

  // A result that stays in the Extractor may be fed over, which its reader notices only if it has no copy on
  // the GPU.
  const bool stays = !opt.lightmode || (!layer.is_asked && !readers.empty());
  if (!stays && host_input.dims != 0 && node.type == type::MVN) {
    cmd.record_upload(plain(std::exchange(host_input, {}), opt), input = {}, in_fp32(opt));
    return std::nullopt;
  }
  if (host_input.dims == 0) {
    const std::array shapes = {BlobShape(input)};
    if (input.empty() || (!stays && result_shape(node, shapes, DType::f32).ok())) return std::nullopt;
    if (const int code = settler.settle(input); code != 0) return code;
    if (const int code = download(input, host_input, cmd, opt); code != 0) return code;
  }
  std::vector<ncnn::Mat> results(1);
  if (const int code = layer.original.run({plain(host_input, opt)}, results, opt); code != 0) return code;
  (*host)[node.top()] = results[0];
  if (opt.lightmode) host_input.release();
  // In light mode, Net would upload the result for a reader that has moved too, and drop it from the host.
  if (!stays && !readers.empty() && layer.graph.nodes[readers[0]].is_moved()) output = placeholder();
  return 0;
}

}  // namespace vknorm::plugin
