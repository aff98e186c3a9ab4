#pragma once

#include <mutex>

#include "ncnn/fusion/call_writer.h"
#include "ncnn/fusion/replay.h"

namespace vknorm::plugin {

/// Runs a region as one call.
///
/// Shapes are known only at run time. Where they or the device rule a step out, that and the steps beyond it
/// run as the layers that they were, and the call keeps the rest.
class FusedLayer final : public GpuLayer {
 public:
  /// It gets the values of the blobs in `reads`, and gives those in `writes`, which begins with any that the
  /// steps before the norm make. Its bottoms and tops may be other blobs that stand for these.
  FusedLayer(std::shared_ptr<const Graph> graph, Region region, std::vector<int> reads,
             std::vector<int> writes, const Registration& registration);

  static const FusedLayer* from(ncnn::Layer* layer);

  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override;

  using GpuLayer::forward;
  int forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override;
  int forward(const std::vector<ncnn::Mat>& inputs, std::vector<ncnn::Mat>& outputs,
              const ncnn::Option& opt) const override {
    return Replay(*graph_, reads_, inputs, opt).deliver(writes_, outputs);
  }

  FusionReport outcome() const;

 private:
  /// The longest call that has this many steps before the norm, for blobs of these shapes.
  struct Decision {
    size_t steps_before;
    KnownBlobs known;
    std::optional<FusedCall> call = std::nullopt;
    size_t steps_after = 0;
    std::shared_ptr<const vknorm::Layer> core = nullptr;
    uint64_t scratch_bytes = 0;
    std::string refusal = {};  ///< Of the first that was tried.
  };
  using GpuReplay = Replay<ncnn::VkMat, ncnn::VkCompute>;

  Decision decide(size_t steps_before, const KnownBlobs& known) const;
  void forget_decisions();
  Status try_call(Decision& decision) const;
  std::shared_ptr<const Decision> decision_for(size_t steps_before, const KnownBlobs& known) const;
  Status run(const Decision& decision, GpuReplay& blobs, ncnn::VkCompute& cmd, const ncnn::Option& opt) const;

  std::shared_ptr<const Graph> graph_;
  Region region_;
  std::vector<int> reads_;
  std::vector<int> writes_;
  std::vector<std::vector<int>> sources_;  ///< The blobs that a call reads, by its steps before the norm.

  // The most recent of each come last.
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const Decision>> decisions_;
  mutable std::vector<std::pair<Operation, std::shared_ptr<const vknorm::Layer>>> cores_;
  mutable std::shared_ptr<const Decision> first_tried_;
  mutable std::shared_ptr<const Decision> ran_;
};

}  // namespace vknorm::plugin
