#pragma once

#include "model.h"

namespace vknorm::compare {

/// Both figures are NaN if either side has a NaN, or if their sizes differ.
struct Distance {
  double largest = 0;   ///< Of one value, over all outputs.
  double relative = 0;  ///< The norm of the differences over the norm of the reference.
};

Distance distance(const Outputs& got, const Outputs& reference);

}  // namespace vknorm::compare
