// Code::write: removes dead code, renumbers what is left, and lays it out in the order that SPIR-V requires.
#include <algorithm>
#include <iterator>
#include <utility>

#include "kernel/code.h"

namespace vknorm::spirv {

std::vector<uint32_t> Code::write(uint32_t version, uint32_t local_size, bool tagged) {
  Ids pending = preamble;
  if (tagged) {
    pending.push_back(add(kSpecConstant, declare(kTypeInt, 0, {32, 0}), {0}));
    annotations.push_back(add(kDecorate, 0, {pending.back(), kSpecId, 0}));
  }
  const Id void_type = declare(kTypeVoid, 0, {});
  const Id function = add(kFunction, void_type, {0, declare(kTypeFunction, 0, {void_type})});

  // Find all that a side effect depends on. `numbers` first marks those with 1, and later has their ids.
  Ids numbers(statements_.size());
  pending.push_back(function);
  std::ranges::copy_if(body, std::back_inserter(pending),
                       [&](Id id) { return has_effect(statements_[id].opcode); });
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (id == 0 || std::exchange(numbers[id], 1) != 0) continue;
    const Statement& statement = statements_[id];
    pending.push_back(statement.type);
    for (size_t index = 0; index < statement.operands.size(); ++index) {
      if (!is_literal(statement.opcode, index)) pending.push_back(statement.operands[index]);
    }
  }
  // The header: the magic number, the version, no generator, the first unused id, and a reserved word.
  std::vector<uint32_t> words = {0x07230203, version, 0, 1, 0};
  for (Id id = 0; id < numbers.size(); ++id) {
    if (numbers[id] != 0 && result_words(statements_[id].opcode) > 0) numbers[id] = words[kBoundWord]++;
  }

  const auto put_words = [&](Opcode opcode, const Ids& operands) {
    words.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | opcode);
    words.insert(words.end(), operands.begin(), operands.end());
  };
  const auto put = [&](Id id) {
    const Statement& statement = statements_[id];
    // An instruction begins with its type and its id, with only its id, or with neither.
    Ids operands = {numbers[statement.type], numbers[id]};
    operands.erase(operands.begin(), operands.end() - static_cast<ptrdiff_t>(result_words(statement.opcode)));
    for (size_t index = 0; index < statement.operands.size(); ++index) {
      operands.push_back(is_literal(statement.opcode, index) ? statement.operands[index]
                                                             : numbers[statement.operands[index]]);
    }
    put_words(statement.opcode, operands);
  };
  std::erase_if(body, [&](Id id) { return numbers[id] == 0; });
  std::erase_if(annotations, [&](Id id) { return numbers[statements_[id].operands[0]] == 0; });
  std::stable_partition(annotations.begin(), annotations.end(),
                        [&](Id id) { return statements_[id].opcode <= kMemberName; });
  Ids declarations;
  Ids entry_point = {kComputeModel, numbers[function], 'm' | 'a' << 8 | 'i' << 16 | 'n' << 24, 0};
  for (Id id = 0; id < function; ++id) {
    const Statement& statement = statements_[id];
    if (numbers[id] != 0 && statement.block == 0 && statement.opcode >= kTypeVoid) declarations.push_back(id);
    if (numbers[id] != 0 && statement.opcode == kVariable && statement.operands[0] == kInputClass)
      entry_point.push_back(numbers[id]);
  }

  std::ranges::for_each(preamble, put);
  put_words(kEntryPoint, entry_point);
  put_words(kExecutionMode, {numbers[function], kLocalSizeMode, local_size, 1, 1});
  std::ranges::for_each(annotations, put);
  for (const Id id : body) {
    if (statements_[id].precise) put_words(kDecorate, {numbers[id], kNoContraction});
  }
  std::ranges::for_each(declarations, put);
  put(function);
  std::ranges::for_each(body, put);
  put_words(kFunctionEnd, {});
  return words;
}

}  // namespace vknorm::spirv
