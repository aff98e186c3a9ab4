#include "kernel/code.h"

#include <algorithm>

namespace vknorm::spirv {
namespace {

/// Folds integers and booleans. Floating point is left to the device, which may round it differently.
std::optional<uint32_t> evaluate(Opcode opcode, uint32_t a, uint32_t b) {
  // clang-format off
  switch (opcode) {
    case kBitcast: case kAny: return a;
    case kNot: return ~a;
    case kLogicalNot: return a == 0;
    case kIAdd: return a + b;
    case kISub: return a - b;
    case kIMul: return a * b;
    case kUDiv: return b == 0 ? 0 : a / b;
    case kUMod: return b == 0 ? 0 : a % b;
    case kLogicalOr: case kBitwiseOr: return a | b;
    case kLogicalAnd: case kBitwiseAnd: return a & b;
    case kBitwiseXor: return a ^ b;
    case kShiftRightLogical: return b < 32 ? a >> b : 0;
    case kShiftLeftLogical: return b < 32 ? a << b : 0;
    case kIEqual: return a == b;
    case kINotEqual: return a != b;
    case kUGreaterThan: return a > b;
    case kUGreaterThanEqual: return a >= b;
    case kULessThan: return a < b;
    case kULessThanEqual: return a <= b;
    default: return std::nullopt;
  }
  // clang-format on
}

/// `x op neutral` is x, and `x op absorbing` is that constant.
struct Identity {
  Opcode opcode;
  bool commutes;
  std::optional<uint32_t> neutral;
  std::optional<uint32_t> absorbing;
};

constexpr Identity kIdentities[] = {
    {kIAdd, true, 0},
    {kFAdd, true, 0},
    {kISub, false, 0},
    {kFSub, false, 0},
    {kIMul, true, 1, 0},
    {kUDiv, false, 1},
    {kLogicalOr, true, 0, 1},
    {kLogicalAnd, true, 1, 0},
    {kBitwiseOr, true, 0},
    {kBitwiseXor, true, 0},
    {kBitwiseAnd, true, ~0U, 0},
    {kShiftRightLogical, false, 0},
    {kShiftLeftLogical, false, 0},
};

}  // namespace

Id Code::add(Opcode opcode, Id type, Ids operands) {
  return statements_.add({opcode, type, std::move(operands)});
}

Id& Code::cached(Opcode opcode, Id type, const Ids& operands, uint32_t variant) {
  key_ = {opcode, type, variant};
  for (const Id operand : operands) key_.push_back(operand);
  return cache_[key_];
}

Id Code::declare(Opcode opcode, Id type, Ids operands) {
  Id& id = cached(opcode, type, operands, 0);
  return id != 0 ? id : id = add(opcode, type, std::move(operands));
}

Id Code::place(Id statement) {
  statements_[statement].block = dominators.back();
  statements_[statement].depth = static_cast<uint32_t>(dominators.size() - 1);
  if (has_effect(statements_[statement].opcode)) ++effect_count_;
  body.push_back(statement);
  return statement;
}

void Code::begin_block(Id label) {
  dominators.push_back(label);
  place(label);
}

bool Code::is_available(Id value) const {
  const Statement& statement = statements_[value];
  if (statement.block == 0)
    return statement.opcode >= kConstantTrue && statement.opcode <= kConstantComposite;
  return statement.depth < dominators.size() && dominators[statement.depth] == statement.block;
}

Id Code::compute(Opcode opcode, Id type, const Ids& operands, bool precise) {
  if (has_effect(opcode) || opcode >= kFirstSubgroupOperation) {
    ++impure_count;
    return place(opcode, type, operands);
  }
  if (const Id folded = fold(opcode, type, operands)) return folded;
  const uint32_t storage =
      opcode == kLoad ? statements_[statements_[operands[0]].type].operands[0] : kInputClass;
  // Built-in inputs and push constants never change. Other memory may, at any store or barrier.
  const bool may_change = storage != kInputClass && storage != kPushConstantClass;
  impure_count += may_change ? 1 : 0;
  Id& id = cached(opcode, type, operands, may_change ? effect_count_ : precise);
  if (is_available(id)) return id;
  const bool may_trap = (opcode == kUDiv || opcode == kUMod) && !bits_of(operands[1]);
  id = place(opcode, type, operands);
  statements_[id].precise = precise;
  statements_[id].movable = !may_change && !may_trap;
  return id;
}

Id Code::fold(Opcode opcode, Id type, const Ids& operands) {
  if (opcode == kCompositeExtract || opcode == kCompositeConstruct) return 0;
  if (opcode == kSelect) return fold_select(type, operands);
  if (opcode == kExtInst) {
    const bool is_min_or_max = operands[1] == kGlslUMin || operands[1] == kGlslUMax;
    if (!is_min_or_max || !bits_of(operands[2]) || !bits_of(operands[3])) return 0;
    return operands[(bits_of(operands[2]) < bits_of(operands[3])) == (operands[1] == kGlslUMin) ? 2 : 3];
  }
  const Id a = operands.front();
  const Id b = operands[opcode == kLoad ? 0 : operands.size() - 1];
  if (bits_of(a) && bits_of(b)) {
    if (const auto bits = evaluate(opcode, *bits_of(a), *bits_of(b))) return constant(type, *bits);
  }
  if (opcode == kBitcast && statements_[a].opcode == kBitcast &&
      statements_[statements_[a].operands[0]].type == type) {
    return statements_[a].operands[0];
  }
  if (opcode == kUMod && bits_of(b) == 1U) return constant(type, 0);
  const auto identity = std::ranges::find(kIdentities, opcode, &Identity::opcode);
  if (identity == std::end(kIdentities)) return 0;
  const auto [variable, bits] =
      identity->commutes && bits_of(a) ? std::pair(b, bits_of(a)) : std::pair(a, bits_of(b));
  if (bits && bits == identity->absorbing) return constant(type, *bits);
  return bits == identity->neutral && statements_[variable].type == type ? variable : 0;
}

Id Code::fold_select(Id type, const Ids& operands) {
  const Id condition = operands[0];
  if (const auto bits = bits_of(condition)) return operands[*bits != 0 ? 1 : 2];
  // `a && b` and `a || b` come here as selects, and become logical operations again.
  const Id if_true = operands[1] == condition ? constant(type, 1) : operands[1];
  const Id if_false = operands[2] == condition ? constant(type, 0) : operands[2];
  if (if_true == if_false) return if_true;
  if (type != statements_[condition].type) return 0;
  if (bits_of(if_false) == 0U) return compute(kLogicalAnd, type, {condition, if_true});
  return bits_of(if_true) == 1U ? compute(kLogicalOr, type, {condition, if_false}) : 0;
}

Id Code::constant(Id type, uint32_t bits) {
  Id& id = bits == 0 ? statements_[type].zero : constants_[uint64_t{type} << 32 | bits];
  if (id != 0) return id;
  if (statements_[type].opcode == kTypeBool)
    return id = add(bits != 0 ? kConstantTrue : kConstantFalse, type, {});
  if (statements_[type].opcode <= kTypeFloat) return id = add(kConstant, type, {bits});
  Ids parts = part_types(type);
  for (Id& part : parts) part = constant(part, bits);
  return id = construct(type, std::move(parts));
}

std::optional<uint32_t> Code::bits_of(Id value) {
  const Statement& statement = statements_[value];
  if (statement.opcode == kConstant) return statement.operands[0];
  if (statement.opcode == kConstantTrue || statement.opcode == kConstantFalse)
    return statement.opcode == kConstantTrue;
  const bool is_splat = statement.opcode == kConstantComposite &&
                        std::ranges::min(statement.operands) == std::ranges::max(statement.operands);
  return is_splat ? bits_of(statement.operands[0]) : std::nullopt;
}

Ids Code::part_types(Id type) {
  const Ids& operands = statements_[type].operands;
  if (statements_[type].opcode == kTypeStruct) return operands;
  Ids types(statements_[type].opcode == kTypeVector ? operands[1] : *bits_of(operands[1]), operands[0]);
  return types;
}

Id Code::extract(Id composite, uint32_t index) {
  const Statement& statement = statements_[composite];
  if (statement.opcode == kCompositeConstruct || statement.opcode == kConstantComposite)
    return statement.operands[index];
  const Statement& type = statements_[statement.type];
  return compute(kCompositeExtract, type.operands[type.opcode == kTypeStruct ? index : 0],
                 {composite, index});
}

Ids Code::parts_of(Id composite) {
  Ids parts = part_types(statements_[composite].type);
  for (uint32_t index = 0; index < parts.size(); ++index) parts[index] = extract(composite, index);
  return parts;
}

Id Code::construct(Id type, Ids parts) {
  if (is_aggregate(type)) return add(kCompositeConstruct, type, std::move(parts));
  if (std::ranges::all_of(parts, [&](Id part) { return bits_of(part).has_value(); })) {
    return declare(kConstantComposite, type, std::move(parts));
  }
  // If the parts are the lanes of one vector, in their order, the result is that vector.
  Id whole = statements_[parts[0]].opcode == kCompositeExtract ? statements_[parts[0]].operands[0] : 0;
  for (uint32_t index = 0; whole != 0 && index < parts.size(); ++index) {
    const Statement& part = statements_[parts[index]];
    if (part.opcode != kCompositeExtract || part.operands[0] != whole || part.operands[1] != index) whole = 0;
  }
  return statements_[whole].type == type ? whole : compute(kCompositeConstruct, type, parts);
}

}  // namespace vknorm::spirv
