// Finds the layer at which a net's values first go wrong.
#pragma once

#include "loaded_net.h"

namespace vknorm::compare {

struct Fault {
  std::vector<int> layers;  ///< The layer, or all those of its fusion.
  std::string description;  ///< Lines of text.
};

/// Walks back from a wrong output of `net`, to a layer whose output is wrong though its inputs are right.
/// Each step takes one inference of both nets.
Result<Fault> find_first_fault(const Model& model, LoadedNet& net, LoadedNet& reference, double tolerance);

/// The same for a NaN in the reference itself.
Result<Fault> find_first_nan(const Model& model, LoadedNet& reference);

}  // namespace vknorm::compare
