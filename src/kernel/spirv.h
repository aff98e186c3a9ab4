// What kernel_spirv and its passes need of the SPIR-V specification.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace vknorm::spirv {

constexpr size_t kBoundWord = 3;
constexpr size_t kHeaderWords = 5;
constexpr uint32_t kSpecIdDecoration = 1;
constexpr uint32_t kBindingDecoration = 33;
constexpr uint32_t kLocalSizeMode = 17;

enum Opcode : uint32_t {
  kName = 5,
  kEntryPoint = 15,
  kExecutionMode = 16,
  kTypeVoid = 19,  ///< The first type.
  kTypeBool = 20,
  kTypeFunction = 33,  ///< The last type that a shader can have.
  kConstantTrue = 41,
  kConstantFalse = 42,
  kConstant = 43,
  kSpecConstantOp = 52,
  kFunction = 54,
  kFunctionEnd = 56,
  kFunctionCall = 57,
  kDecorate = 71,
  kIAdd = 128,
  kISub = 130,
  kIMul = 132,
  kUDiv = 134,
  kLogicalOr = 166,
  kLogicalAnd = 167,
  kLogicalNot = 168,
  kSelect = 169,
  kIEqual = 170,
  kINotEqual = 171,
  kUGreaterThan = 172,
  kUGreaterThanEqual = 174,
  kULessThan = 176,
  kULessThanEqual = 178,
  kShiftRightLogical = 194,
  kShiftLeftLogical = 196,
  kBitwiseOr = 197,
  kBitwiseAnd = 199,
  kPhi = 245,
  kLoopMerge = 246,
  kSelectionMerge = 247,
  kLabel = 248,
  kBranch = 249,
  kBranchConditional = 250,
  kSwitch = 251,
  kUnreachable = 255,
};

/// Its words: length and opcode, then the result's type and id where it has them, then the operands.
using Instruction = std::span<const uint32_t>;

constexpr Opcode opcode_of(Instruction instruction) {
  return static_cast<Opcode>(instruction[0] & 0xffff);
}

constexpr uint32_t first_word(Opcode opcode, size_t length) {
  return static_cast<uint32_t>(length << 16) | opcode;
}

}  // namespace vknorm::spirv
