#include "ncnn/deferring/deferring_layer.h"

#include <numeric>

#include "ncnn/deferring/moved_layers.h"

namespace vknorm::plugin {

DeferringLayer::DeferringLayer(const Graph& graph, const Node& node, Decisions* decisions, Callers& callers,
                               Wiring wiring, const Original::Options& options)
    : graph_(graph),
      node_(node),
      decisions_(decisions),
      callers_(callers),
      wiring_(std::move(wiring)),
      original_(node.layer, options) {
  take_identity(*this, *node.layer);
  take_any_gpu_blob(*this);
  one_blob_only = false;
  bottoms = wiring_.bottoms;
  // With a mask it would get a copy of the Extractor's options, and host_blobs needs those themselves.
  if (node.is_moved()) featmask = 0;
}

int DeferringLayer::create_pipeline(const ncnn::Option& opt) {
  const int code = original_.create_pipeline(opt);
  take_cpu_blobs_like(*this, *node_.layer);
  // A layer that the plugin does not know may find only now that it must run on the CPU.
  if (node_.type == kOpaque && !node_.layer->support_vulkan) {
    support_vulkan = false;
    bottoms = node_.layer->bottoms;
    std::iota(wiring_.positions.begin(), wiring_.positions.end(), 0);
  }
  return code;
}

Result<BlobShape> DeferringLayer::shape_of_result(const std::vector<ncnn::VkMat>& inputs,
                                                  const ncnn::Option& opt) const {
  std::vector<BlobShape> shapes;
  shapes.reserve(inputs.size());
  for (const ncnn::VkMat& input : inputs) shapes.emplace_back(input, storage_type(graph_.net->opt));
  return result_shape(node_, shapes, storage_type(opt));
}

int DeferringLayer::constant_of_result(const std::vector<ncnn::VkMat>& inputs) const {
  if (!graph_.is_constant(node_.top())) return -1;
  if (inputs.empty()) return weights().host().empty() ? -1 : node_.index;
  const Promise* input = Promise::behind(inputs[0]);
  return input != nullptr ? input->constant : -1;
}

int DeferringLayer::forward(const std::vector<ncnn::VkMat>& arguments, std::vector<ncnn::VkMat>& outputs,
                            ncnn::VkCompute& cmd, const ncnn::Option& opt) const {
  const bool is_asked = wiring_.enters && callers_.leave(cmd);
  const bool defers = is_asked && wiring_.may_defer;
  Settler settler(graph_, *this, arguments, cmd, opt);
  std::vector<ncnn::VkMat> inputs = without_signals(arguments);
  // A run stays within one region, which bounds its size. A Split that answers at once passes data on.
  for (const ncnn::VkMat& input : inputs) {
    const Promise* promise = Promise::open_behind(input);
    const bool may_stay_open =
        promise != nullptr && (node_.type != type::Split || defers) &&
        (promise->constant >= 0 || (decisions_ && promise->member.decisions == decisions_));
    if (const int code = may_stay_open ? 0 : settler.settle(input); code != 0) return code;
  }
  if (node_.type == type::Split) {
    if (decisions_ == nullptr) repack(*node_.layer, inputs[0], cmd, opt);
    std::ranges::fill(outputs, inputs[0]);
    return 0;
  }
  if (decisions_ == nullptr && !wiring_.may_defer) return settler.run_original(original_, inputs, outputs);

  if (decisions_ != nullptr && !wiring_.may_defer) decisions_->begin_inference();
  if (node_.is_moved()) {
    const std::optional<int> code =
        run_on_host_if_needed({graph_, node_, original_, is_asked}, inputs[0], outputs[0], settler, cmd, opt);
    if (code) return *code;
  }
  if (std::ranges::any_of(inputs, &ncnn::VkMat::empty))
    return report(*this, invalid("an input blob is empty"));
  const Result<BlobShape> shape = shape_of_result(inputs, opt);
  if (!shape.ok()) return settler.run_original(original_, inputs, outputs);
  const int constant = constant_of_result(inputs);
  const ncnn::VkMat promised =
      Promise::make({node_, original_, decisions_}, std::move(inputs), *shape, constant, opt);
  if (!defers) return settler.compute(*Promise::behind(promised), outputs[0]);
  outputs[0] = promised;
  return 0;
}

}  // namespace vknorm::plugin
