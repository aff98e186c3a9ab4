// ncnn computes a blob by going through its producer's bottoms in order, computing each that the Extractor
// lacks, and running the producer. A PendingRun does the very same for the layers of one region, but instead
// of running a layer it only notes it down, and its result is then *promised*. All outside the region is left
// to ncnn. So a fed blob ends the walk just where it would in stock ncnn, and no input is computed early.
//
// Before ncnn or the program gets control back for good, every promise is kept: the noted layers run, mostly
// as one call, and their results go into the Extractor.
#pragma once

#include <list>

#include "ncnn/deferring/tiles.h"

namespace vknorm::plugin {

/// Results are ncnn's codes.
class PendingRun {
 public:
  struct Context {
    Ledger& ledger;
    Extraction& blobs;
    ncnn::VkCompute& cmd;
  };

  static constexpr int kNoBlob = -1;

  /// Leaves the node's tops in the Extractor. `wanted` is the top that a deferring layer asks for, if one
  /// does.
  static int run_layer(const Context& context, const Node& node, int wanted = kNoBlob);

  /// For the region with this Node::owner, or for a layer on its own if that is -1.
  PendingRun(const Context& context, int owner);
  PendingRun(const PendingRun&) = delete;
  ~PendingRun();

 private:
  /// What a value of the run is in this inference.
  struct Slot {
    ncnn::VkMat data;
    int uses = 0;      ///< By pending values and by promises. The data goes with the last.
    int own_uses = 0;  ///< Those of them that lead to the value that is being computed.
  };

  /// A blob that is promised, or that a noted layer has used up.
  struct Entry {
    int blob;
    int value;
    bool is_promised;
  };

  /// The region's, if an outer call of this thread has begun one in the same extraction.
  static PendingRun* find(const Extraction& blobs, int owner);

  /// Of those that this thread has begun in the same extraction.
  PendingRun& outermost();

  // The walk (pending_walk.cpp).
  int note_layer(const Node& node, int wanted);
  int prepare_inputs(const Node& node, bool is_on_host);
  int prepare(int blob, bool is_for_host, std::list<PendingRun>& sums);
  int adopt_part(const Node& slice, int blob);
  bool lend_sizes(int blob, int value);
  int compute_distant_inputs(int blob);
  bool can_be_computed_apart(int blob) const;
  int promise_tops(const Node& node, int wanted);
  bool can_run_on_gpu(const Node& moved);
  bool belongs_on_host(const Node& node, int wanted) const;
  int run_on_host(const Node& node);
  int run_at_once(const Node& node, int wanted);
  int value_of(int blob);
  void remember_constant(int copy);
  int constant_in(int blob) const;
  void use_up(int blob);
  Entry* promise_of(int blob);

  // The work (pending_work.cpp).
  std::span<const Value> up_to(int value) const { return {run_.data(), static_cast<size_t>(value) + 1}; }
  int keep_promises();
  int settle_for_program();
  int compute(int value);
  int run_original(int value);
  ncnn::VkMat narrowed(int value);
  Status record(const Decision& decision);
  int refuse_seam(const Node& node) const;
  void mark_held(int wanted);
  int add_value(const Value& value, const ncnn::VkMat& data = {});
  void set_data(int value, const ncnn::VkMat& data);
  void forget_inputs(int value);
  void drop_use(int value);

  Ledger& ledger_;
  const Graph& graph_;
  Extraction& blobs_;
  ncnn::VkCompute& cmd_;
  const ncnn::Option& opt_;
  GatheredStatistics* to_gather_;  ///< Null unless the program runs the net in tiles,
  GatheredStatistics* to_apply_;   ///< and so is this.
  int owner_;
  Decisions* decisions_;  ///< Null for a layer on its own.
  PendingRun* outer_;     ///< The one that this thread began before,
  int depth_;             ///< and how many did.

  Run run_;
  std::vector<Slot> slots_;  ///< One for each value.
  std::vector<Entry> entries_;

  // Only the outermost run has these, for all the runs within it.
  std::vector<int> wide_blobs_;    ///< Those that are in the Extractor in fp32.
  std::vector<int> size_lenders_;  ///< Blobs of which a waiting Reshape needs only the sizes.
  std::list<PendingRun> slices_;   ///< The runs of Slices that still have parts to hand to other runs.
};

}  // namespace vknorm::plugin
