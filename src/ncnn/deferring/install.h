#pragma once

#include "ncnn/fusion/decisions.h"
#include "ncnn/layers/matrix_product.h"
#include "ncnn/layers/original.h"

namespace vknorm::plugin {

/// The one layer that the plugin appends to a net. It never runs, but holds what belongs to the net as a
/// whole, and its backend serves all fusions.
class NetState final : public GpuLayer {
 public:
  NetState(Graph lifted, const Registration& registration)
      : GpuLayer(registration), graph(std::move(lifted)) {}

  /// Null if the net has none.
  static const NetState* of(const ncnn::Net& net);

  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override;

  const MatrixProduct& product_for(const Node& matmul) const {
    return products_.at(matmul.attributes.whole(0) != 0);
  }

  Graph graph;
  std::map<int, Decisions> regions;  ///< By Node::region.

  /// By Node::index: the layers in whose place the net has a DeferringLayer, and null for the others.
  std::vector<std::unique_ptr<Original>> originals{graph.nodes.size()};

 private:
  std::map<bool, MatrixProduct> products_;  ///< By whether they transpose their second input.
};

/// Finds the regions of a net's graph, and puts deferring layers in the place of the layers that they
/// involve.
void install(ncnn::Net& net, Graph graph, const Disabled& disabled, const Registration& registration);

Report report_on(const ncnn::Net& net);

}  // namespace vknorm::plugin
