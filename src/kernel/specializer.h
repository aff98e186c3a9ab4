// Each compiled shader is a template for many kernels. The specializer fills in one kernel's constants,
// evaluates all that then is known, and writes what is left as a new SPIR-V module. That has one function,
// with no calls, local variables or specialization constants, and only the buffers that the kernel uses.
// Drivers compile it quickly, and none can decide against unrolling and so move an array out of registers.
//
// For example, in GLSL's terms, this template
//
//     layout(constant_id = 0) const uint kCount = 1;
//     layout(constant_id = 1) const uint kScaled = 0;
//     layout(binding = 0) buffer block { float data[]; } buffers[16];
//
//     float load(uint binding, uint at) { return buffers[binding].data[at]; }
//
//     void main() {
//       uint at = gl_GlobalInvocationID.x;
//       float held[kCount];
//       [[unroll]] for (uint k = 0; k < kCount; ++k) held[k] = load(k, at);
//       float sum = 0;
//       [[unroll]] for (uint k = 0; k < kCount; ++k) sum += held[k];
//       if (kScaled != 0) sum *= load(kCount + 1, 0);
//       buffers[kCount].data[at] = sum;
//     }
//
// with kCount = 2 and kScaled = 0 becomes
//
//     layout(binding = 0) buffer block { float data[]; } a;  // And likewise b and c, at bindings 1 and 2.
//
//     void main() {
//       uint at = gl_GlobalInvocationID.x;
//       c.data[at] = a.data[at] + b.data[at];
//     }
//
// specializer.cpp follows the control flow, translator.h handles each other instruction, and code.h holds
// the output. A template must keep to these rules, or the specializer aborts:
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

/// The SPIR-V to create the kernel's pipeline from. With `tagged` it has one unused specialization constant.
/// ncnn's pipeline cache compares only a short hash of the code, and the plugin puts a second hash there.
VKNORM_INTERNAL_API std::vector<uint32_t> kernel_spirv(const Kernel& kernel, bool tagged = false);

}  // namespace vknorm
