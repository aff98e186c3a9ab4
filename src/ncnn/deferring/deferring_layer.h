#pragma once

#include "ncnn/deferring/pending_run.h"

namespace vknorm::plugin {

/// Takes the place of a layer in its net. It has no bottoms, so that ncnn calls it before computing its
/// inputs, and a PendingRun sees to those.
class DeferringLayer final : public ncnn::Layer {
 public:
  DeferringLayer(Ledger& ledger, const Node& node)
      : ledger_(ledger), node_(node), original_(*ledger.originals[node.index]) {
    take_identity(*this, *node.layer);
    support_vulkan = true;
    bottoms.clear();
    featmask = 0;  // With one it would get a copy of the Extractor's options, and it needs those themselves.
  }

  int load_model(const ncnn::ModelBin& model) override { return original_.load_model(model); }
  int create_pipeline(const ncnn::Option& opt) override { return original_.create_pipeline(opt); }
  int destroy_pipeline(const ncnn::Option& opt) override { return original_.destroy_pipeline(opt); }
  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) override {
    return original_.upload_model(cmd, opt);
  }

  using Layer::forward;
  int forward(const GpuBlobs& /*none*/, GpuBlobs& out, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override {
    Extraction* blobs = Extraction::behind(*ledger_.graph.net, opt);
    if (blobs == nullptr) return report(*this, invalid("it can run only within its net"));
    VKNORM_TRY_NCNN(PendingRun::run_layer({ledger_, *blobs, cmd}, node_));
    std::ranges::transform(tops, out.begin(), [&](int top) { return blobs->gpu[top]; });
    return 0;
  }

  /// For a program that turns Vulkan off after load_param.
  int forward(const HostBlobs& /*none*/, HostBlobs& out, const ncnn::Option& opt) const override {
    Extraction* blobs = Extraction::behind(*ledger_.graph.net, opt);
    if (blobs == nullptr) return report(*this, invalid("it can run only within its net"));
    constexpr int kAsItIs = 1;
    for (const int blob : node_.layer->bottoms) VKNORM_TRY_NCNN(blobs->extract(blob, ncnn::Mat(), kAsItIs));
    VKNORM_TRY_NCNN(original_.run_on_host(blobs->host, opt));
    std::ranges::transform(tops, out.begin(), [&](int top) { return blobs->host[top]; });
    return 0;
  }

 private:
  Ledger& ledger_;
  const Node& node_;
  Original& original_;
};

}  // namespace vknorm::plugin
