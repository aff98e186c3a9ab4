// The numbers that the specializer needs from the SPIR-V specification, which never changes them. They are
// not taken from SPIRV-Headers, since every program that builds vknorm would then need that package.
#pragma once

#include <cstddef>
#include <cstdint>

namespace vknorm::spirv {

constexpr size_t kBoundWord = 3;  ///< This word of the header is greater than every id.
constexpr size_t kHeaderWords = 5;

// clang-format off
enum Opcode : uint32_t {
  kUndef = 1, kName = 5, kMemberName = 6, kExtension = 10, kExtInstImport = 11, kExtInst = 12,
  kMemoryModel = 14, kEntryPoint = 15, kExecutionMode = 16, kCapability = 17,
  kTypeVoid = 19, kTypeBool = 20, kTypeInt = 21, kTypeFloat = 22, kTypeVector = 23, kTypeArray = 28,
  kTypeStruct = 30, kTypePointer = 32, kTypeFunction = 33,
  kConstantTrue = 41, kConstantFalse = 42, kConstant = 43, kConstantComposite = 44, kSpecConstant = 50,
  kSpecConstantComposite = 51, kSpecConstantOp = 52,
  kFunction = 54, kFunctionParameter = 55, kFunctionEnd = 56, kFunctionCall = 57,
  kVariable = 59, kLoad = 61, kStore = 62, kAccessChain = 65, kDecorate = 71, kMemberDecorate = 72,
  kVectorExtractDynamic = 77, kVectorShuffle = 79, kCompositeConstruct = 80, kCompositeExtract = 81,
  kCompositeInsert = 82, kBitcast = 124,
  kIAdd = 128, kFAdd = 129, kISub = 130, kFSub = 131, kIMul = 132, kFMul = 133, kUDiv = 134, kFDiv = 136,
  kUMod = 137, kVectorTimesScalar = 142,
  kAny = 154, kLogicalOr = 166, kLogicalAnd = 167, kLogicalNot = 168, kSelect = 169,
  kIEqual = 170, kINotEqual = 171, kUGreaterThan = 172, kUGreaterThanEqual = 174, kULessThan = 176,
  kULessThanEqual = 178,
  kShiftRightLogical = 194, kShiftLeftLogical = 196, kBitwiseOr = 197, kBitwiseXor = 198, kBitwiseAnd = 199,
  kNot = 200, kControlBarrier = 224, kMemoryBarrier = 225, kFirstAtomic = 227, kAtomicStore = 228,
  kLastAtomic = 242,
  kPhi = 245, kLoopMerge = 246, kSelectionMerge = 247, kLabel = 248, kBranch = 249, kBranchConditional = 250,
  kSwitch = 251, kReturn = 253, kReturnValue = 254, kUnreachable = 255,
  kFirstSubgroupOperation = 333, kBallotBitCount = 342, kFirstSubgroupReduction = 349,
  kLastSubgroupReduction = 364,
};
enum Decoration : uint32_t {
  kSpecId = 1, kBlock = 2, kRestrict = 19, kAliased = 20, kBinding = 33, kDescriptorSet = 34,
  kOffset = 35, kNoContraction = 42,
};
enum StorageClass : uint32_t { kInputClass = 1, kPushConstantClass = 9 };
enum : uint32_t { kUnrollHint = 1, kLocalSizeMode = 17, kComputeModel = 5, kGlslUMin = 38, kGlslUMax = 41,
                  kGlslFma = 50 };
// clang-format on

constexpr Opcode opcode_of(uint32_t first_word) {
  return static_cast<Opcode>(first_word & 0xffff);
}

constexpr bool declares_type(Opcode opcode) {
  return opcode >= kTypeVoid && opcode <= kTypeFunction;
}

/// How many words precede the operands: 2 for a result's type and id, 1 for only an id, or none.
constexpr size_t result_words(Opcode opcode) {
  if (declares_type(opcode) || opcode == kExtInstImport || opcode == kLabel) return 1;
  const bool is_metadata = opcode > kUndef && opcode <= kCapability && opcode != kExtInst;
  const bool is_control_flow = (opcode >= kLoopMerge && opcode <= kUnreachable) || opcode == kFunctionEnd;
  const bool is_decoration = opcode == kDecorate || opcode == kMemberDecorate;
  const bool is_store = opcode == kStore || opcode == kAtomicStore;
  const bool is_barrier = opcode == kControlBarrier || opcode == kMemoryBarrier;
  return is_metadata || is_control_flow || is_decoration || is_store || is_barrier ? 0 : 2;
}

/// Whether an operand is a number or text, and not an id.
constexpr bool is_literal(Opcode opcode, size_t operand) {
  // clang-format off
  switch (opcode) {
    case kExtension: case kExtInstImport: case kMemoryModel: case kCapability: case kTypeInt: case kTypeFloat:
    case kConstant: case kSpecConstant: case kVariable:
      return true;
    case kTypePointer: case kFunction: case kSpecConstantOp:
      return operand == 0;
    case kExtInst: case kBallotBitCount:
      return operand == 1;
    case kName: case kMemberName: case kExecutionMode: case kTypeVector: case kLoad: case kDecorate:
    case kMemberDecorate: case kCompositeExtract: case kSelectionMerge:
      return operand >= 1;
    case kStore: case kVectorShuffle: case kCompositeInsert: case kLoopMerge:
      return operand >= 2;
    default:
      return operand == 1 && opcode >= kFirstSubgroupReduction && opcode <= kLastSubgroupReduction;
  }
  // clang-format on
}

}  // namespace vknorm::spirv
