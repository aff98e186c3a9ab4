// Where a case's values lie in memory.
#pragma once

#include <span>

#include "conformance/case.h"

namespace vknorm::conformance {

/// Bytes before and after every operand's range, within its buffer.
constexpr uint64_t kGuardBytes = 256;

/// Each value rounded to the nearest that `type` holds.
Values rounded(DType type, const Values& values);

/// A tensor in buffer `handle`, whose range begins after the guard and ends with the last element.
Tensor place_tensor(const Storage& storage, const Dims& shape, uint64_t handle);

/// The case's tensors, without scratch. Handles are small numbers, equal where tensors are in place.
Operands place_operands(const Case& c);

/// These copy between row-major values and the tensor's elements in an image of its whole buffer.
void scatter(const Values& values, const Tensor& tensor, std::span<std::byte> buffer);
Values gather(const Tensor& tensor, std::span<const std::byte> buffer);

/// Copies the tensor's elements, and no other byte, from one image of its buffer to another.
void copy_elements(const Tensor& tensor, std::span<const std::byte> from, std::span<std::byte> to);

}  // namespace vknorm::conformance
