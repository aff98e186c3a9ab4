// A run describes the work that one inference has put off in a region: the layers, and the shapes of their
// inputs. It has no memory in it. Equal runs need equal calls, so a region can cache its calls by run.
#pragma once

#include "ncnn/fusion/region.h"

namespace vknorm::plugin {

/// A blob of the run.
struct Value {
  BlobShape shape = {};        ///< Empty for a pending value, until `infer_shapes`.
  const Node* node = nullptr;  ///< The layer that is still to compute it. Null if it is in memory.
  std::array<int, kMaxInputs> inputs = {};  ///< That layer's inputs, as indices into the run.
  int top = 0;                              ///< Which of a Slice's tops it is.
  bool is_unpacked = false;                 ///< It is to be stored so.
  bool is_fp32 = false;                     ///< It is in fp32, or is to be, whatever the net's type.
  int constant = -1;  ///< The MemoryData that it equals. A call reads that layer's weights instead.
  bool is_needed_later = false;  ///< Something outside the run needs it afterwards.

  bool is_pending() const { return node != nullptr && constant < 0; }
  std::span<const int> used_inputs() const {
    return {inputs.data(), node != nullptr ? node->layer->bottoms.size() : 0};
  }
  bool operator==(const Value& other) const = default;
};

/// Each value comes after its inputs, and the last is the one that is wanted. A Split is not among them: its
/// copies are one value. A blob that the app has fed is in memory, so a run may be only a part of its
/// region.
using Run = std::vector<Value>;

/// Gives the pending values their shapes. If the plugin cannot tell one, it stops there, and returns its
/// index.
std::optional<int> infer_shapes(Run& run, DType net_type);

/// The input of the norm whose last layer computes value `result`. Absent for a chain into which the app
/// has fed a blob, or which it has left half done.
std::optional<int> input_of_norm(const Graph& graph, const Match& match, const Run& run, int result);

/// The whole region, on blobs of the sizes that the .param file hints at. Empty if a hint is missing.
Run hinted_run(const Graph& graph, const Region& region, DType type);

}  // namespace vknorm::plugin
