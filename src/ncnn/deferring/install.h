#pragma once

#include <map>

#include "ncnn/deferring/callers.h"
#include "ncnn/fusion/decisions.h"

namespace vknorm::plugin {

/// The last layer of a net that the plugin has changed. It never runs, but holds what belongs to the net as a
/// whole, and its backend serves all fusions.
class Ledger final : public GpuLayer {
 public:
  Ledger(Graph lifted, const Registration& registration) : GpuLayer(registration), graph(std::move(lifted)) {}

  /// Null if the net has none.
  static const Ledger* of(const ncnn::Net& net);

  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override;

  Graph graph;
  std::map<int, Decisions> regions;  ///< By Node::owner.
  Callers callers;
  std::vector<ncnn::Blob> former_blobs;  ///< Net::input_names() and output_names() point into these.
};

/// Finds the regions of a net's graph, and then calls `wire`.
void install(ncnn::Net& net, Graph graph, const Disabled& disabled, const Registration& registration);

/// Puts deferring layers in the place of those that the ledger's regions need, and appends the hidden layers.
/// Every blob keeps its index and its producer's.
void wire(ncnn::Net& net, Ledger& ledger);

Report report_on(const ncnn::Net& net);

}  // namespace vknorm::plugin
