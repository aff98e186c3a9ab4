#pragma once

#include "ncnn/deferring/callers.h"
#include "ncnn/deferring/settler.h"

namespace vknorm::plugin {

/// Takes the place of a layer in its net, and takes promises for inputs. If the layer is in a region, or
/// makes a constant for one, it also answers a reader with a promise. Otherwise the original runs at once.
class DeferringLayer final : public ncnn::Layer {
 public:
  struct Wiring {
    std::vector<int> bottoms;       ///< With the signals.
    std::vector<size_t> positions;  ///< Of the original's bottoms among those.
    bool enters = false;            ///< The first is the signal `enter`.
    bool may_defer = false;
  };

  /// Owns the node's layer. `decisions` are those of its region, if it is in one.
  DeferringLayer(const Graph& graph, const Node& node, Decisions* decisions, Callers& callers, Wiring wiring,
                 const Original::Options& options);

  const Weights& weights() const { return original_.weights(); }

  int load_model(const ncnn::ModelBin& model) override { return original_.load_model(model); }
  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override { return original_.destroy_pipeline(opt); }
  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) override {
    return original_.upload_model(cmd, opt);
  }

  using Layer::forward;
  int forward(const std::vector<ncnn::VkMat>& arguments, std::vector<ncnn::VkMat>& outputs,
              ncnn::VkCompute& cmd, const ncnn::Option& opt) const override;
  int forward(const std::vector<ncnn::Mat>& arguments, std::vector<ncnn::Mat>& outputs,
              const ncnn::Option& opt) const override {
    return original_.run(without_signals(arguments), outputs, opt);
  }

 private:
  template <typename Blob>
  std::vector<Blob> without_signals(const std::vector<Blob>& arguments) const {
    std::vector<Blob> inputs;
    inputs.reserve(wiring_.positions.size());
    for (const size_t position : wiring_.positions) inputs.push_back(arguments[position]);
    return inputs;
  }

  Result<BlobShape> shape_of_result(const std::vector<ncnn::VkMat>& inputs, const ncnn::Option& opt) const;
  int constant_of_result(const std::vector<ncnn::VkMat>& inputs) const;

  const Graph& graph_;
  const Node& node_;
  Decisions* decisions_;
  Callers& callers_;
  Wiring wiring_;
  mutable Original original_;
};

}  // namespace vknorm::plugin
