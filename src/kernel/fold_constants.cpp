#include "kernel/fold_constants.h"

#include <array>
#include <optional>

#include "kernel/spirv.h"

namespace vknorm {
namespace {

using namespace spirv;  // NOLINT(google-build-using-namespace)

using Value = std::optional<uint32_t>;

/// What is not listed, or is undefined, is left to the driver.
Value evaluate(uint32_t opcode, uint32_t a, uint32_t b, uint32_t c) {
  switch (opcode) {
    case kIAdd:
      return a + b;
    case kISub:
      return a - b;
    case kIMul:
      return a * b;
    case kUDiv:
      return b == 0 ? Value() : a / b;
    case kLogicalOr:
    case kBitwiseOr:
      return a | b;
    case kLogicalAnd:
    case kBitwiseAnd:
      return a & b;
    case kLogicalNot:
      return a == 0;
    case kSelect:
      return a != 0 ? b : c;
    case kIEqual:
      return a == b;
    case kINotEqual:
      return a != b;
    case kUGreaterThan:
      return a > b;
    case kUGreaterThanEqual:
      return a >= b;
    case kULessThan:
      return a < b;
    case kULessThanEqual:
      return a <= b;
    case kShiftRightLogical:
      return b >= 32 ? Value() : a >> b;
    case kShiftLeftLogical:
      return b >= 32 ? Value() : a << b;
    default:
      return std::nullopt;
  }
}

/// Of an OpSpecConstantOp, whose words are: length and opcode, type, id, operation, operands.
Value value_of(std::span<const uint32_t> instruction, const std::vector<Value>& values) {
  std::array<uint32_t, 3> operands{};
  const std::span<const uint32_t> ids = instruction.subspan(4);
  if (ids.size() > operands.size()) return std::nullopt;
  for (size_t index = 0; index < ids.size(); ++index) {
    if (ids[index] >= values.size() || !values[ids[index]]) return std::nullopt;
    operands[index] = *values[ids[index]];
  }
  return evaluate(instruction[3], operands[0], operands[1], operands[2]);
}

}  // namespace

std::vector<uint32_t> fold_constants(std::span<const uint32_t> module,
                                     std::span<const uint32_t> specializations) {
  std::vector<uint32_t> folded(module.begin(), module.begin() + kHeaderWords);
  folded.reserve(module.size());
  std::vector<Value> values(module[kBoundWord]);
  uint32_t bool_type = 0;
  std::span<const uint32_t> rest = module.subspan(kHeaderWords);
  while (!rest.empty() && opcode_of(rest) != kFunction) {
    const std::span<const uint32_t> words = rest.first(rest[0] >> 16);
    rest = rest.subspan(words.size());
    const Opcode opcode = opcode_of(words);
    if (opcode == kDecorate && words[2] == kSpecIdDecoration && words[3] < specializations.size()) {
      values[words[1]] = specializations[words[3]];
    }
    if (opcode == kTypeBool) bool_type = words[1];
    if (opcode == kConstant) values[words[2]] = words[3];
    if (opcode == kConstantTrue || opcode == kConstantFalse) values[words[2]] = opcode == kConstantTrue;
    if (opcode == kSpecConstantOp) values[words[2]] = value_of(words, values);

    if (opcode != kSpecConstantOp || !values[words[2]]) {
      folded.insert(folded.end(), words.begin(), words.end());
    } else if (words[1] == bool_type) {
      folded.insert(folded.end(), {first_word(*values[words[2]] != 0 ? kConstantTrue : kConstantFalse, 3),
                                   words[1], words[2]});
    } else {
      folded.insert(folded.end(), {first_word(kConstant, 4), words[1], words[2], *values[words[2]]});
    }
  }
  folded.insert(folded.end(), rest.begin(), rest.end());
  return folded;
}

}  // namespace vknorm
