#include "kernel/translator.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iterator>

namespace vknorm::spirv {
namespace {

/// A made-up opcode for a pointer into a local variable. Its operands are the variable's index in `locals`,
/// and then the indices that lead to a member or an element of it.
constexpr auto kLocalPointer = static_cast<Opcode>(0);

uint32_t constant_index(std::optional<uint32_t> bits) {
  require(bits.has_value(), "an index must be constant");
  return bits.value_or(0);
}

bool can_round(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  return opcode == kFAdd || opcode == kFSub || opcode == kFMul || opcode == kFDiv ||
         opcode == kVectorTimesScalar || (opcode == kExtInst && instruction.operands[1] == kGlslFma);
}

}  // namespace

void require(bool kept, const char* rule) {
  if (kept) return;
  std::fprintf(stderr, "vknorm: a shader cannot be specialized: %s\n", rule);
  std::abort();
}

Translator::Translator(const Kernel& kernel, size_t id_bound, Code& code)
    : values(id_bound), kernel_(kernel), code_(code), precise_(values.size()) {}

const Ids& Translator::operands_of(const Instruction& instruction) {
  operands_.clear();
  for (const uint32_t operand : instruction.operands)
    operands_.push_back(is_literal(instruction.opcode, operands_.size()) ? operand : values[operand]);
  return operands_;
}

std::optional<uint32_t> Translator::decoration(uint32_t target, Decoration which) const {
  for (auto [at, end] = decorations_.equal_range(target); at != end; ++at) {
    if (at->second.opcode == kDecorate && at->second.operands[1] == which) return at->second.operands.back();
  }
  return std::nullopt;
}

void Translator::declare(const Instruction& instruction) {
  const auto [opcode, type, result, operands] = instruction;
  if (opcode == kEntryPoint || opcode == kExecutionMode) return;
  if (opcode == kDecorate || opcode == kMemberDecorate) {
    if (opcode == kDecorate && operands[1] == kNoContraction) precise_[operands[0]] = true;
    decorations_.emplace(operands[0], instruction);
  } else if (opcode == kSpecConstant) {
    values[result] = code_.constant(values[type], kernel_.specializations[*decoration(result, kSpecId)]);
  } else if (opcode == kSpecConstantOp) {
    execute({static_cast<Opcode>(operands[0]), type, result, operands.subspan(1)});
  } else if (opcode == kUndef || (opcode >= kConstantTrue && opcode <= kSpecConstantComposite)) {
    execute(instruction);
  } else if (!decorations_.contains(result) && declares_type(opcode)) {
    values[result] = code_.declare(opcode, 0, operands_of(instruction));
  } else {
    const Id statement = code_.add(opcode, values[type], operands_of(instruction));
    if (result != 0) values[result] = statement;
    if (opcode <= kCapability) code_.preamble.push_back(statement);
    for (auto [at, end] = decorations_.equal_range(result); at != end; ++at) {
      code_.annotations.push_back(code_.add(at->second.opcode, 0, operands_of(at->second)));
      if (at->second.opcode == kMemberDecorate && at->second.operands[2] == kRestrict)
        restrict_blocks_.insert(statement);
    }
  }
}

size_t Translator::allocate(const Instruction& instruction) {
  Id type = values[instruction.type];
  if (instruction.opcode == kVariable) {
    // Reuse the pointer from the function's previous call, if the variable has the same index again.
    Id& pointer = values[instruction.result];
    if (pointer == 0 || code_[pointer].operands[0] != locals.size())
      pointer = code_.add(kLocalPointer, type, {static_cast<Id>(locals.size())});
    type = code_[type].operands[1];
  }
  locals.push_back(code_.constant(type, 0));
  return locals.size() - 1;
}

Ids Translator::contents_of(std::span<const uint32_t> ids) {
  Ids contents;
  contents.reserve(ids.size());
  for (const uint32_t id : ids) {
    const Statement& statement = code_[values[id]];
    contents.push_back(statement.opcode == kLocalPointer
                           ? extract(locals[statement.operands[0]], std::span(statement.operands).subspan(1))
                           : values[id]);
  }
  return contents;
}

void Translator::execute(const Instruction& instruction) {
  const Id value = translate(instruction, values[instruction.type], operands_of(instruction));
  if (instruction.result != 0) values[instruction.result] = value;
}

Id Translator::translate(const Instruction& instruction, Id type, const Ids& operands) {
  const Opcode opcode = instruction.opcode;
  if ((opcode == kLoad || opcode == kStore) && code_[operands[0]].opcode == kLocalPointer) {
    const std::span<const uint32_t> place = code_[operands[0]].operands;
    if (opcode == kLoad) return extract(locals[place[0]], place.subspan(1));
    return locals[place[0]] = insert(locals[place[0]], place.subspan(1), operands[1]);
  }
  Ids parts;
  switch (opcode) {
    case kUndef:
    case kConstantFalse:
    case kConstantTrue:
    case kConstant:
      return code_.constant(type, opcode == kConstant ? operands[0] : opcode == kConstantTrue);
    case kAccessChain:
      return access(instruction.operands[0], type, operands);
    case kCompositeExtract:
      return extract(operands[0], std::span(operands).subspan(1));
    case kVectorExtractDynamic:
      return code_.extract(operands[0], constant_index(code_.bits_of(operands[1])));
    case kCompositeInsert:
      return insert(operands[1], std::span(operands).subspan(2), operands[0]);
    case kVectorShuffle:
      for (const uint32_t lane : std::span(operands).subspan(2)) {
        const uint32_t first_lanes = code_[code_[operands[0]].type].operands[1];
        parts.push_back(lane < first_lanes ? code_.extract(operands[0], lane)
                                           : code_.extract(operands[1], lane - first_lanes));
      }
      return code_.construct(type, std::move(parts));
    case kConstantComposite:
    case kSpecConstantComposite:
    case kCompositeConstruct:
      for (const Id part : operands) {
        // A vector may be built from shorter ones, as in vec4(xy, z, w).
        if (!code_.is_aggregate(type) && code_[code_[part].type].opcode == kTypeVector) {
          std::ranges::copy(code_.parts_of(part), std::back_inserter(parts));
        } else {
          parts.push_back(part);
        }
      }
      return code_.construct(type, std::move(parts));
    default:
      if (opcode == kLoad && code_.bits_of(operands[0])) return operands[0];
      return code_.compute(opcode, type, operands,
                           precise_[instruction.result] || (kernel_.exact != 0 && can_round(instruction)));
  }
}

Id Translator::access(uint32_t base, Id type, Ids chain) {
  const Statement& pointer = code_[chain[0]];
  if (pointer.opcode == kLocalPointer) {
    Ids place = pointer.operands;
    for (const Id index : std::span(chain).subspan(1)) place.push_back(constant_index(code_.bits_of(index)));
    return code_.add(kLocalPointer, type, std::move(place));
  }
  if (code_[type].operands[0] == kPushConstantClass) {
    chain = {push_constants(), chain.back()};
  } else if (decoration(base, kDescriptorSet) == 1U) {
    // The table of the kernel's constants. Return the constant itself, and `translate` skips the load.
    return code_.constant(code_[type].operands[1],
                          kernel_.specializations[constant_index(code_.bits_of(chain.back()))]);
  } else if (decoration(base, kBinding) && code_[code_[pointer.type].operands[1]].opcode == kTypeArray) {
    chain[1] = buffer(base, constant_index(code_.bits_of(chain[1])));
    chain.erase(chain.begin());
  }
  return code_.compute(kAccessChain, type, chain);
}

Id Translator::buffer(uint32_t array, uint32_t binding) {
  Id& variable = buffers_[{array, binding}];
  if (variable != 0) return variable;
  const Ids& pointer = code_[code_[values[array]].type].operands;
  const Id block = code_[pointer[1]].operands[0];
  const Id type = code_.declare(kTypePointer, 0, {pointer[0], block});
  variable = code_.add(kVariable, type, {pointer[0]});
  for (auto [at, end] = decorations_.equal_range(array); at != end; ++at) {
    Ids operands = operands_of(at->second);
    operands[0] = variable;
    if (operands[1] == kBinding) operands[2] = binding;
    code_.annotations.push_back(code_.add(kDecorate, 0, std::move(operands)));
  }
  if (!restrict_blocks_.contains(block))
    code_.annotations.push_back(code_.add(kDecorate, 0, {variable, kAliased}));
  return variable;
}

// ncnn counts push constants by the names of the members of a block that is named "parameter".
Id Translator::push_constants() {
  if (push_constants_ != 0) return push_constants_;
  const Id block = code_.add(kTypeStruct, 0, Ids(kernel_.push_count, code_.declare(kTypeInt, 0, {32, 0})));
  const auto annotate = [&](Opcode opcode, Ids operands) {
    code_.annotations.push_back(code_.add(opcode, 0, std::move(operands)));
  };
  annotate(kName,
           {block, 'p' | 'a' << 8 | 'r' << 16 | 'a' << 24, 'm' | 'e' << 8 | 't' << 16 | 'e' << 24, 'r'});
  annotate(kDecorate, {block, kBlock});
  for (uint32_t member = 0; member < kernel_.push_count; ++member) {
    annotate(kMemberName, {block, member, 'p' | ('0' + member / 10) << 8 | ('0' + member % 10) << 16});
    annotate(kMemberDecorate, {block, member, kOffset, 4 * member});
  }
  const Id type = code_.declare(kTypePointer, 0, {kPushConstantClass, block});
  return push_constants_ = code_.add(kVariable, type, {kPushConstantClass});
}

Id Translator::insert(Id composite, std::span<const uint32_t> path, Id value) {
  if (path.empty()) return value;
  Ids parts = code_.parts_of(composite);
  parts[path[0]] = insert(parts[path[0]], path.subspan(1), value);
  return code_.construct(code_[composite].type, std::move(parts));
}

Id Translator::extract(Id composite, std::span<const uint32_t> path) {
  for (const uint32_t index : path) composite = code_.extract(composite, index);
  return composite;
}

}  // namespace vknorm::spirv
