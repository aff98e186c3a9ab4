#pragma once

#include "ncnn/deferring/promise.h"

namespace vknorm::plugin {

/// Does the work that promises have put off, within one call of a layer. Results are ncnn's codes.
class Settler {
 public:
  /// `bottoms` are the blobs that Net has handed `layer`.
  Settler(const Graph& graph, const ncnn::Layer& layer, const std::vector<ncnn::VkMat>& bottoms,
          ncnn::VkCompute& cmd, const ncnn::Option& opt)
      : graph_(graph), layer_(layer), bottoms_(bottoms), cmd_(cmd), opt_(opt) {}

  /// Records what computes the promised blob. Every other promise behind it that someone still holds gets its
  /// data too, since the program could extract that without calling any layer.
  int compute(Promise& promise, ncnn::VkMat& result);

  /// Gives the blob its data, if it is an open promise.
  int settle(const ncnn::VkMat& blob);

  /// Settles the inputs, and runs the layer on them.
  int run_original(Original& original, const std::vector<ncnn::VkMat>& inputs,
                   std::vector<ncnn::VkMat>& outputs);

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

  const Graph& graph_;
  const ncnn::Layer& layer_;
  const std::vector<ncnn::VkMat>& bottoms_;
  ncnn::VkCompute& cmd_;
  const ncnn::Option& opt_;
};

}  // namespace vknorm::plugin
