#include "ncnn/deferring/deferring_layer.h"

#include "ncnn/deferring/hidden_layer.h"
#include "ncnn/layers/host_blobs.h"

namespace vknorm::plugin {
namespace {

/// As Net hands it to a layer that takes neither packs nor 16 bits.
ncnn::Mat plain(const ncnn::Mat& blob, const ncnn::Option& opt) {
  ncnn::Mat unpacked;
  ncnn::convert_packing(blob, unpacked, 1, opt);
  if (unpacked.elembits() != 16) return unpacked;
  const auto widen = opt.use_bf16_storage ? ncnn::cast_bfloat16_to_float32 : ncnn::cast_float16_to_float32;
  widen(std::exchange(unpacked, {}), unpacked, opt);
  return unpacked;
}

}  // namespace

DeferringLayer::DeferringLayer(Member member, Callers& callers, bool may_defer)
    : member_(std::move(member)), callers_(callers), may_defer_(may_defer) {
  take_identity(*this, *member_.node.layer);
  take_any_gpu_blob(*this);
  one_blob_only = false;
  // With a mask it would get a copy of the Extractor's options, and host_blobs needs those themselves.
  if (member_.node.is_moved()) featmask = 0;
}

int DeferringLayer::create_pipeline(const ncnn::Option& opt) {
  const int code = member_.original.create_pipeline(opt);
  const ncnn::Layer& original = *member_.node.layer;
  take_cpu_blobs_like(*this, original);
  // A layer that the plugin does not know may find only now that it must run on the CPU.
  if (member_.node.type == kOpaque) support_vulkan = original.support_vulkan;
  if (!support_vulkan) bottoms = original.bottoms;
  return code;
}

// Hidden blobs come after the graph's. A moved layer's input comes through one, which is its last bottom.
template <typename Blobs>
Blobs DeferringLayer::without_signals(const Blobs& arguments) const {
  if (member_.node.is_moved()) return {arguments.back()};
  Blobs inputs;
  inputs.reserve(member_.node.layer->bottoms.size());
  for (size_t position = 0; position < bottoms.size(); ++position) {
    if (bottoms[position] < std::ssize(member_.graph.edges)) inputs.push_back(arguments[position]);
  }
  return inputs;
}

int DeferringLayer::forward(const HostBlobs& in, HostBlobs& out, const ncnn::Option& opt) const {
  return member_.original.run(without_signals(in), out, opt);
}

int DeferringLayer::forward(const GpuBlobs& in, GpuBlobs& out, ncnn::VkCompute& cmd,
                            const ncnn::Option& opt) const {
  auto& [graph, node, decisions, original] = member_;
  const bool is_asked = enters() && callers_.leave(cmd);
  const bool defers = is_asked && may_defer_;
  Settler settler = {graph, *this, in, cmd, opt};
  GpuBlobs inputs = without_signals(in);
  // A run stays within one region, which bounds its size. A Split that answers at once passes data on.
  for (const ncnn::VkMat& input : inputs) {
    const Promise* promise = Promise::behind(input);
    if (promise == nullptr) continue;
    const bool is_ours = promise->constant >= 0 || (decisions && promise->member.decisions == decisions);
    if (!is_ours || (node.type == type::Split && !defers)) VKNORM_TRY_NCNN(settler.settle(input));
  }
  if (node.type == type::Split) {
    if (decisions == nullptr) repack(*node.layer, inputs[0], cmd, opt);
    std::ranges::fill(out, inputs[0]);
    return 0;
  }
  if (decisions == nullptr && !may_defer_) return settler.run_original(original, inputs, out);

  if (!may_defer_) decisions->begin_inference();
  if (node.is_moved()) {
    if (const auto code = run_on_host_if_needed(is_asked, inputs[0], out[0], settler)) return *code;
  }
  std::vector<BlobShape> shapes;
  shapes.reserve(inputs.size());
  for (const ncnn::VkMat& input : inputs) {
    if (input.empty()) return report(*this, invalid("an input blob is empty"));
    shapes.emplace_back(input, storage_type(graph.net->opt));
  }
  const Result<BlobShape> shape = result_shape(node, shapes, storage_type(opt));
  if (!shape.ok()) return settler.run_original(original, inputs, out);
  const ncnn::VkMat promised = Promise::make(member_, std::move(inputs), *shape, opt);
  if (!defers) return settler.compute(*Promise::behind(promised), out[0]);
  out[0] = promised;
  return 0;
}

// Wherever a program could tell that the layer has moved, it runs on the CPU, and leaves both of the
// Extractor's tables of blobs as stock ncnn would.
std::optional<int> DeferringLayer::run_on_host_if_needed(bool is_asked, ncnn::VkMat& input,
                                                         ncnn::VkMat& output, Settler& settler) const {
  const Node& node = member_.node;
  const ncnn::Option& opt = settler.opt;
  HostBlobs* host = host_blobs(*member_.graph.net, opt);
  if (host == nullptr) return report(*this, invalid("it can run only within its net"));
  ncnn::Mat& host_input = (*host)[node.bottom()];
  const std::vector<int>& readers = member_.graph.edges[node.top()].readers;
  // The program may feed a Mat over a result that stays in the Extractor. A reader on the GPU notices that
  // only if the result has no copy there.
  const bool stays = !opt.lightmode || (!is_asked && !readers.empty());
  if (host_input.dims == 0) {
    const std::array shapes = {BlobShape(input)};
    if (input.empty() || (!stays && result_shape(node, shapes, DType::f32).ok())) return std::nullopt;
    VKNORM_TRY_NCNN(settler.settle(input));
    VKNORM_TRY_NCNN(download(input, host_input, settler.cmd, opt));
  } else if (!stays && node.type == type::MVN) {
    settler.cmd.record_upload(plain(std::exchange(host_input, {}), opt), input = {}, in_fp32(opt));
    return std::nullopt;
  }
  HostBlobs results(1);
  VKNORM_TRY_NCNN(member_.original.run({plain(host_input, opt)}, results, opt));
  (*host)[node.top()] = results[0];
  if (opt.lightmode) host_input.release();
  // In light mode, Net would upload the result for a reader that has moved too, and drop it from the host.
  if (!stays && !readers.empty() && member_.graph.nodes[readers[0]].is_moved()) output = placeholder();
  return 0;
}

}  // namespace vknorm::plugin
