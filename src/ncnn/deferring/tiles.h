// Inference in tiles: what stands behind vknorm::TileStatistics.
#pragma once

#include "ncnn/deferring/install.h"
#include "ncnn/layers/extraction.h"

namespace vknorm::plugin {

/// For each norm that spans pixels, the mean and variance of each of its groups over all gathered tiles.
class GatheredStatistics {
 public:
  enum Use { kGather, kApply };

  explicit GatheredStatistics(const ncnn::Net& net) : net_(net) {}

  /// Makes the extractor's inferences gather into this, or apply it. Returns ncnn's code.
  int attach(ncnn::Extractor& extractor, Use use);

  /// Null if the app has attached none for this use.
  static GatheredStatistics* attached_to(const Extraction& blobs, Use use);

  /// Merges the statistics of the call's input into those of its norm, which `region` names (Node::region).
  Status gather(int region, const FusedCall& call, ncnn::VkCompute& cmd, const ncnn::Option& opt);

  /// Records the call with the gathered statistics in place of its own. It changes nothing here.
  Status apply(int region, FusedCall call, ncnn::VkCompute& cmd, const ncnn::Option& opt) const;

 private:
  struct NormStatistics {
    ncnn::VkMat table;  ///< A column for each group, and the rows that the merging shader names.
    double count = 0;   ///< How many elements have gone into each group.
  };

  Status prepare(const Extraction& blobs, Use use);

  const ncnn::Net& net_;
  std::shared_ptr<NcnnBackend> backend_;  ///< The net's, from the first use on.
  std::optional<ncnn::Pipeline> merger_;
  std::optional<ncnn::VkBlobAllocator> memory_;
  std::map<int, NormStatistics> norms_;  ///< By Node::region.
};

}  // namespace vknorm::plugin
