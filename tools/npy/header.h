// The text at the start of a .npy file: a Python dictionary of the type, the order and the shape.
#pragma once

#include <string>
#include <string_view>

#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::npy {

enum class Accepting { floats, floats_and_integers };

struct Header {
  char kind = 'f';  ///< As NumPy has it: 'f', or for integers 'i' and 'u'.
  int element_bytes = 4;
  bool swapped = false;  ///< The byte order is not this machine's.
  bool fortran_order = false;
  Dims shape;  ///< Within kMaxRank and kMaxElements.
};

Result<Header> parse_header(std::string_view text, Accepting accepting = Accepting::floats);

/// Of a row-major array in this machine's byte order.
std::string format_header(int element_bytes, const Dims& shape);

}  // namespace vknorm::npy
