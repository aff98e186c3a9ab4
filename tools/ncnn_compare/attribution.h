// Finds out whose work each dispatch of an inference is: a layer's of ncnn, or a call's of vknorm.
#pragma once

#include <compare>
#include <cstdint>

#include "loaded_net.h"

namespace vknorm::compare {

/// One call of vknorm, in words and figures. Calls that are equal in all of these do the same work.
struct Call {
  std::string layers;         ///< Such as "Add+LayerNorm".
  std::string summary = {};   ///< The input and the output, such as "f16 77x768 pack1 > in place".
  std::string norm = {};      ///< The operator and its axes, if it has one.
  std::string views = {};     ///< Each operand's type, sizes, strides and packed axis.
  std::string launches = {};  ///< Each dispatch's strategy, workgroup size and grid.
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;

  auto operator<=>(const Call& other) const = default;  // NOLINT(modernize-use-nullptr): it misreads <=>.
};

struct Attribution {
  struct Owner {
    std::string layer_type;  ///< Empty for a call, and for what ncnn does between layers.
    int call = -1;           ///< Into `calls`.
  };

  std::vector<Call> calls;
  std::vector<Owner> owners;  ///< One for each dispatch, in order.
};

/// Runs one inference without transfers.
Result<Attribution> attribute_dispatches(LoadedNet& net);

}  // namespace vknorm::compare
