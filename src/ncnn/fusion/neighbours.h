// The layers that a fusion can absorb beside its norm.
#pragma once

#include "ncnn/graph/meanings.h"
#include "program/program.h"

namespace vknorm::plugin {

/// What such a layer is to a program.
struct Neighbour {
  const char* name;
  uint32_t step = shader::kNoStep;  ///< None for a view, a Scale and a RotaryEmbed.
  float constant = 0;               ///< The step's argument, unless the layer has a second input.
  bool divides = false;             ///< That input is a number, and the argument is its reciprocal.
};

inline constexpr std::array kNeighbourNames = {"Add",  "Mul",     "Scale",   "Swish", "GELU",
                                               "ReLU", "Permute", "Reshape", "Split", "RotaryEmbed"};

/// Absent for any other layer.
std::optional<Neighbour> as_neighbour(const Graph& graph, const Node& node);

}  // namespace vknorm::plugin
