#pragma once

#include "ncnn/deferring/callers.h"
#include "ncnn/deferring/settler.h"

namespace vknorm::plugin {

/// Takes the place of a layer in its net, and takes promises for inputs. If the layer is in a region, or
/// makes a constant for one, it also answers a reader with a promise. Otherwise the original runs at once.
class DeferringLayer final : public ncnn::Layer {
 public:
  /// It owns the node's layer from here on. The caller adds the signals to `bottoms`.
  DeferringLayer(Member member, Callers& callers, bool may_defer);

  /// Whether it must know who calls, and so has the signal `enter` for its first bottom.
  bool enters() const { return may_defer_ || member_.node.is_moved(); }

  const Weights& weights() const { return member_.original.weights(); }

  int load_model(const ncnn::ModelBin& model) override { return member_.original.load_model(model); }
  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override { return member_.original.destroy_pipeline(opt); }
  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) override {
    return member_.original.upload_model(cmd, opt);
  }

  using Layer::forward;
  int forward(const GpuBlobs& in, GpuBlobs& out, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override;
  int forward(const HostBlobs& in, HostBlobs& out, const ncnn::Option& opt) const override;

 private:
  template <typename Blobs>
  Blobs without_signals(const Blobs& arguments) const;

  /// For a moved layer: ncnn's code if it has run on the CPU after all. Otherwise `input` is ready for the
  /// GPU.
  std::optional<int> run_on_host_if_needed(bool is_asked, ncnn::VkMat& input, ncnn::VkMat& output,
                                           Settler& settler) const;

  mutable Member member_;
  Callers& callers_;
  bool may_defer_;
};

}  // namespace vknorm::plugin
