// Code::write: leaves out what no effect needs, and numbers the rest without gaps.
#include <algorithm>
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

  Ids numbers(nodes_.size());
  pending.push_back(function);
  std::ranges::copy_if(body, std::back_inserter(pending),
                       [&](Id id) { return has_effect(nodes_[id].opcode); });
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (id == 0 || std::exchange(numbers[id], 1) != 0) continue;
    const Node& node = nodes_[id];
    pending.push_back(node.type);
    for (size_t index = 0; index < node.operands.size(); ++index) {
      if (!is_literal(node.opcode, index)) pending.push_back(node.operands[index]);
    }
  }
  std::vector<uint32_t> words = {0x07230203, version, 0, 1, 0};
  for (Id id = 0; id < numbers.size(); ++id) {
    if (numbers[id] != 0 && result_words(nodes_[id].opcode) > 0) numbers[id] = words[kBoundWord]++;
  }

  const auto put_words = [&](Opcode opcode, const Ids& operands) {
    words.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | opcode);
    words.insert(words.end(), operands.begin(), operands.end());
  };
  const auto put = [&](Id id) {
    const Node& node = nodes_[id];
    Ids operands = {numbers[node.type], numbers[id]};
    operands.erase(operands.begin(), operands.end() - static_cast<ptrdiff_t>(result_words(node.opcode)));
    for (size_t index = 0; index < node.operands.size(); ++index) {
      operands.push_back(is_literal(node.opcode, index) ? node.operands[index]
                                                        : numbers[node.operands[index]]);
    }
    put_words(node.opcode, operands);
  };
  std::erase_if(body, [&](Id id) { return numbers[id] == 0; });
  std::erase_if(annotations, [&](Id id) { return numbers[nodes_[id].operands[0]] == 0; });
  std::ranges::stable_partition(annotations, [&](Id id) { return nodes_[id].opcode <= kMemberName; });
  Ids declarations;
  Ids entry_point = {kComputeModel, numbers[function], 'm' | 'a' << 8 | 'i' << 16 | 'n' << 24, 0};
  for (Id id = 0; id < function; ++id) {
    const Node& node = nodes_[id];
    if (numbers[id] != 0 && node.block == 0 && node.opcode >= kTypeVoid) declarations.push_back(id);
    if (numbers[id] != 0 && node.opcode == kVariable && node.operands[0] == kInputClass)
      entry_point.push_back(numbers[id]);
  }

  std::ranges::for_each(preamble, put);
  put_words(kEntryPoint, entry_point);
  put_words(kExecutionMode, {numbers[function], kLocalSizeMode, local_size, 1, 1});
  std::ranges::for_each(annotations, put);
  for (const Id id : body) {
    if (nodes_[id].precise) put_words(kDecorate, {numbers[id], kNoContraction});
  }
  std::ranges::for_each(declarations, put);
  put(function);
  std::ranges::for_each(body, put);
  put_words(kFunctionEnd, {});
  return words;
}

}  // namespace vknorm::spirv
