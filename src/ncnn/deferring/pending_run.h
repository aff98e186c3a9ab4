// ncnn computes a blob by recursion: it goes through the producer's bottoms in order, computes each that the
// Extractor lacks, and then runs the producer. A PendingRun does the same for the layers of one region, but
// it only notes a layer down instead of running it. The layer's top is then *promised*: later layers of the
// region can refer to it, though it has no memory yet. Blobs from outside the region are left to ncnn. So the
// walk ends at a fed blob just as ncnn's would, and no input is computed before ncnn would need it.
//
// For `Add, LayerNorm, ReLU`, ncnn asks for the ReLU's top:
//
//     note_layer(ReLU) -> note_layer(LayerNorm) -> note_layer(Add) -> ncnn computes the Add's two inputs
//     the Add, the LayerNorm and the ReLU are noted, in that order
//     keep_promises records one call, and puts the ReLU's top into the Extractor
//
// While ncnn computes those inputs, other regions begin runs of their own, so runs nest. When the outermost
// returns, every promise has been kept, and the Extractor holds the blobs that it would in stock ncnn.
#pragma once

#include <list>

#include "ncnn/deferring/tiles.h"

namespace vknorm::plugin {

/// An int result is ncnn's error code, except where a function returns the index of a value or a layer.
class PendingRun {
 public:
  struct Context {
    NetState& state;
    Extraction& blobs;
    ncnn::VkCompute& cmd;
  };

  static constexpr int kNoBlob = -1;

  /// Computes the node's tops, and puts them into the Extractor. `wanted` is the top that another of the
  /// plugin's layers is asking for, or kNoBlob if the request comes from ncnn's own layer or from the app.
  static int run_layer(const Context& context, const Node& node, int wanted = kNoBlob);

  /// For the region with this Node::region, or for a layer on its own if that is -1.
  PendingRun(const Context& context, int region);
  PendingRun(const PendingRun&) = delete;
  ~PendingRun();

 private:
  /// The memory of one of the run's values, and who still needs it.
  struct ValueData {
    ncnn::VkMat blob;
    int uses = 0;      ///< By noted layers and by promises. At 0 the memory is released.
    int own_uses = 0;  ///< Those of them that lead to the value that is being computed.
  };

  /// Which value a blob is. If it is not promised, a noted layer has taken it out of the Extractor.
  struct BlobUse {
    int blob;
    int value;
    bool is_promised;
  };

  /// The region's run, if this thread has begun one for the same Extractor.
  static PendingRun* find(const Extraction& blobs, int region);

  /// The first run that this thread has begun for the same Extractor.
  PendingRun& outermost();

  // The walk (pending_walk.cpp).
  int note_layer(const Node& node, int wanted);
  int prepare_inputs(const Node& node, bool is_on_host);
  int prepare(int blob, bool is_for_host, std::list<PendingRun>& waiting_splits);
  int adopt_part(const Node& slice, int blob);
  bool lend_sizes(int blob, int value);
  int compute_distant_inputs(int blob);
  bool can_be_computed_apart(int blob) const;
  int promise_tops(const Node& node, int wanted);
  bool prepare_for_gpu(const Node& moved);
  bool belongs_on_host(const Node& node, int wanted) const;
  int run_on_host(const Node& node);
  int run_at_once(const Node& node, int wanted);
  int value_of(int blob);
  void remember_constant(int copy);
  int constant_in(int blob) const;
  void use_up(int blob);
  BlobUse* promise_of(int blob);

  // The work (pending_work.cpp).
  std::span<const Value> up_to(int value) const { return {run_.data(), static_cast<size_t>(value) + 1}; }
  int keep_promises();
  int settle_for_app(const Node& last);
  int compute(int value);
  int run_original(int value);
  ncnn::VkMat in_net_type(int value);
  Status record(const Decision& decision);
  int refuse_seam(const Node& node) const;
  void mark_needed_later(int wanted);
  int add_value(const Value& value, const ncnn::VkMat& data = {});
  void set_data(int value, const ncnn::VkMat& data);
  void forget_inputs(int value);
  void drop_use(int value);

  NetState& state_;
  const Graph& graph_;
  Extraction& blobs_;
  ncnn::VkCompute& cmd_;
  const ncnn::Option& opt_;
  GatheredStatistics* to_gather_;  ///< Null unless the app gathers statistics of tiles.
  GatheredStatistics* to_apply_;   ///< Null unless it applies them.
  int region_;
  Decisions* decisions_;  ///< Null for a layer on its own.
  PendingRun* outer_;     ///< The run that this thread began before this one.
  int depth_;             ///< How many runs are around this one.

  Run run_;
  std::vector<ValueData> data_;  ///< One for each value.
  std::vector<BlobUse> blob_uses_;

  // Only the outermost run has these, for all the runs within it.
  std::vector<int> fp32_blobs_;    ///< Those that are in the Extractor in fp32.
  std::vector<int> size_lenders_;  ///< Blobs of which a waiting Reshape needs only the sizes.
  std::list<PendingRun> slices_;   ///< The runs of Slices that still have parts to hand to other runs.
};

}  // namespace vknorm::plugin
