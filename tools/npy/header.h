// The text at the start of a .npy file: a Python dictionary of the type, the order and the shape.
#pragma once

#include <string>
#include <string_view>

#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::npy {

struct Header {
  int element_bytes = 4;  ///< Of an IEEE float: 2, 4 or 8.
  bool swapped = false;   ///< The byte order is not this machine's.
  bool fortran_order = false;
  Dims shape;  ///< Within kMaxRank and kMaxElements.
};

Result<Header> parse_header(std::string_view text);

/// Of a row-major array in this machine's byte order.
std::string format_header(int element_bytes, const Dims& shape);

}  // namespace vknorm::npy
