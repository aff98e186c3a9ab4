// A module is a template for every kernel of its kind. Specializing runs it as far as a kernel's constants
// allow, and writes down the rest: one function, without calls, locals or specialization constants, that has
// only the kernel's own steps, buffers and push constants. Drivers compile that quickly, and none can decide
// to keep a tile in memory.
//
// What a shader may rely on, and must keep to on pain of an abort:
//   - Loops marked [[unroll]] are unrolled. Their conditions, breaks and continues must be constant.
//   - A function other than main may return early only on constants. There is no switch.
//   - Constants are uints, and only their unsigned and logical operations give further constants.
//   - Local arrays and vectors are indexed by constants. There are no global variables but shared ones.
//   - Element i of an array of buffers, for a constant i, is the buffer at binding i. Unless the array is
//     `restrict`, it is declared Aliased, which GLSL cannot say: one binding may be used with several types.
//   - The buffer in set 1 is an array of the kernel's constants. Push constants are uints.
#pragma once

#include <cstdint>
#include <vector>

#include "kernel/kernel.h"

namespace vknorm {

/// The SPIR-V to create the kernel's pipeline from. With `tagged` it has one specialization constant, which
/// changes nothing.
VKNORM_INTERNAL_API std::vector<uint32_t> kernel_spirv(const Kernel& kernel, bool tagged = false);

}  // namespace vknorm
