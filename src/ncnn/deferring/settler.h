#pragma once

#include "ncnn/deferring/promise.h"

namespace vknorm::plugin {

/// Does the work that promises have put off, within one call of a layer. Results are ncnn's codes.
class Settler {
 public:
  const Graph& graph;
  const ncnn::Layer& caller;
  const GpuBlobs& bottoms;  ///< As Net has handed them to the caller.
  ncnn::VkCompute& cmd;
  const ncnn::Option& opt;

  /// Records what computes the promised blob. Every other promise behind it that someone still holds gets its
  /// data too, since the program could extract that without calling any layer.
  int compute(Promise& promise, ncnn::VkMat& result);

  /// Gives the blob its data, if it is an open promise.
  int settle(const ncnn::VkMat& blob);

  /// Settles the inputs, and runs the layer on them.
  int run_original(Original& original, const GpuBlobs& inputs, GpuBlobs& outputs);

 private:
  /// A run, and the blob behind each of its values but the last.
  struct Gathered {
    Run run;
    std::vector<const ncnn::VkMat*> blobs;
    std::vector<int> references;  ///< From within the run.
  };

  Value describe(const Promise& promise, Gathered& gathered) const;
  int gather(const ncnn::VkMat& blob, bool may_be_constant, Gathered& gathered) const;
  bool is_held(const ncnn::VkMat& blob, int own_references) const;
  int compute_alone(Promise& promise, ncnn::VkMat& result);
  Status record(const Decision& decision, Decisions& decisions, const Gathered& gathered,
                ncnn::VkMat& result);
};

}  // namespace vknorm::plugin
