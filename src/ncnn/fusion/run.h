// The work that one inference has put off in a region, without any memory. It is all that decides which call
// is made, so a region can remember that for each run.
#pragma once

#include "ncnn/fusion/region.h"

namespace vknorm::plugin {

/// A blob.
struct Value {
  BlobShape shape = {};        ///< Of a value that is still to be computed, only a decision knows it.
  const Node* node = nullptr;  ///< What is still to compute it, from `inputs`. Null if it has its data.
  std::array<int, kMaxInputs> inputs = {};  ///< Into the run.
  int top = 0;                              ///< Which of a Slice's tops it is.
  bool is_unpacked = false;                 ///< It is to be stored so.
  bool is_wide = false;                     ///< It is in fp32, or is to be, whatever the net's type.
  int constant = -1;     ///< The MemoryData whose values it has, which a call reads in its place.
  bool is_held = false;  ///< Something outside the run needs it afterwards.

  bool is_pending() const { return node != nullptr && constant < 0; }
  std::span<const int> used_inputs() const {
    return {inputs.data(), node != nullptr ? node->layer->bottoms.size() : 0};
  }
  bool operator==(const Value& other) const = default;
};

/// Each value comes after its inputs, and the last is the one that is wanted. A Split is not among them: its
/// copies are one value. What the program has fed has its data, so a run may be only part of its region.
using Run = std::vector<Value>;

/// Gives the pending values their shapes. If the plugin cannot tell one, it stops there, and returns its
/// index.
std::optional<int> infer_shapes(Run& run, DType net_type);

/// The input of the norm whose last layer computes value `result`. Absent for a chain into which the program
/// has fed a blob, or which it has left half done.
std::optional<int> input_of_norm(const Graph& graph, const Core& core, const Run& run, int result);

/// The whole region, on blobs of the sizes that the .param file hints at. Empty if a hint is missing.
Run hinted_run(const Graph& graph, const Region& region, DType type);

}  // namespace vknorm::plugin
