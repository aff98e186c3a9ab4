#pragma once

#include "layer/call.h"
#include "ncnn/fusion/run.h"

namespace vknorm::plugin {

/// Part of a run as one call of the library.
struct FusedCall {
  struct Operand {
    const OperandUse* use = nullptr;
    Tensor tensor = {};  ///< Only weights and constants have their memory already.
    int value = -1;      ///< For any other operand, which value of the run it is.
    int replaces = -1;   ///< A value that is not needed afterwards, and whose memory this result can take.
  };

  /// It points into this call.
  Program program() const;

  Operation operation = {.op = Op::rmsnorm};  ///< Without a norm, only `rope_interleaved` matters.
  bool has_norm = false;
  std::vector<Operand> operands = std::vector<Operand>(2);  ///< The input and the output come first.
  Steps steps = {};
  std::optional<Borders> borders = std::nullopt;  ///< If it ends in a Padding.
  bool spans_pixels = false;                      ///< The tiles of an image must share its norm's statistics.
  /// An L2 norm, or a norm (not GRN) with a gain other than 1, which may hide a sum that grows with the
  /// image. Image tiles cannot share its statistics.
  bool grows_with_pixels = false;
  /// The layers that it stands for. A chain is listed as its last layer.
  std::vector<const Node*> nodes = {};
};

/// The calls that give the run's last value: one, or one for each part of a Concat. They compute the pending
/// values that are `covered`, and read the others from memory. It fails if no calls can do that.
Result<std::vector<FusedCall>> write_calls(const Graph& graph, const Region& region, const Run& run,
                                           const std::vector<bool>& covered);

}  // namespace vknorm::plugin
