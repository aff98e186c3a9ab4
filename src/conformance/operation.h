#pragma once

#include "layer/operators.h"

namespace vknorm::conformance {

using vknorm::make_layer;
using vknorm::Op;
using vknorm::Operation;
using vknorm::to_string;

}  // namespace vknorm::conformance
