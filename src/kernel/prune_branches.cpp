// This relies on the structured control flow that glslang emits: only a loop branches backwards, and only the
// ends of its arms leave a selection for its merge block.
#include "kernel/prune_branches.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "kernel/spirv.h"

namespace vknorm {
namespace {

using namespace spirv;  // NOLINT(google-build-using-namespace)

using Words = std::vector<uint32_t>;
using Instructions = std::span<const Instruction>;
using Truth = std::optional<bool>;

void append(Words& words, Instruction instruction) {
  words.insert(words.end(), instruction.begin(), instruction.end());
}

void append(Words& words, Opcode opcode, const Words& operands) {
  words.push_back(first_word(opcode, operands.size() + 1));
  append(words, operands);
}

std::vector<Instruction> split(std::span<const uint32_t> words) {
  std::vector<Instruction> instructions;
  for (; !words.empty(); words = words.subspan(instructions.back().size())) {
    instructions.push_back(words.first(words[0] >> 16));
  }
  return instructions;
}

/// Finds the blocks of one function that can run, and writes the function with only those.
class FunctionPruner {
 public:
  /// `function` runs from OpFunction to OpFunctionEnd. `truth` has what is known of each boolean id.
  FunctionPruner(Instructions function, std::vector<Truth>& truth) : function_(function), truth_(truth) {
    for (const Instruction instruction : function) {
      if (opcode_of(instruction) == kLabel) {
        if (block_ == 0) live_.insert(instruction[1]);
        passed_.insert(std::exchange(block_, instruction[1]));
      }
      if (live_.contains(block_)) follow(instruction);
    }
  }

  Words write() {
    Words words;
    block_ = 0;
    for (const Instruction instruction : function_) {
      if (opcode_of(instruction) == kLabel) block_ = instruction[1];
      if (block_ == 0 || live_.contains(block_) || opcode_of(instruction) == kFunctionEnd) {
        write_live(instruction, words);
      } else if (opcode_of(instruction) == kLabel) {
        write_dead_block(words);
      }
    }
    return words;
  }

 private:
  void add_edge(uint32_t target) {
    live_.insert(target);
    edges_.emplace(block_, target);
  }

  void follow(Instruction words) {
    const Opcode opcode = opcode_of(words);
    if (opcode == kLogicalNot && truth_[words[3]]) truth_[words[2]] = !*truth_[words[3]];
    if (opcode == kLogicalAnd || opcode == kLogicalOr)
      truth_[words[2]] = truth_of_pair(words, opcode == kLogicalOr);
    if (opcode == kPhi) truth_[words[2]] = truth_of_phi(words);
    if (opcode == kSelectionMerge || opcode == kLoopMerge) merge_of_[block_] = words[1];
    if (opcode == kLoopMerge) continue_of_[block_] = words[2];
    if (opcode == kBranch) add_edge(words[1]);
    if (opcode == kBranchConditional) follow_condition(words);
    // The default, and then each case after its value.
    for (size_t at = 2; opcode == kSwitch && at < words.size(); at += 2) add_edge(words[at]);
  }

  void follow_condition(Instruction words) {
    const Truth condition = truth_[words[1]];
    const bool selection = merge_of_.contains(block_) && !continue_of_.contains(block_);
    if (selection && condition) {
      merge_of_.erase(block_);
      add_edge(decided_[block_] = words[*condition ? 2 : 3]);
    } else {
      add_edge(words[2]);
      add_edge(words[3]);
    }
  }

  /// One operand that is `decisive` settles it.
  Truth truth_of_pair(Instruction words, bool decisive) const {
    const Truth a = truth_[words[3]];
    const Truth b = truth_[words[4]];
    if (a == decisive || b == decisive) return decisive;
    return a && b ? a : std::nullopt;
  }

  /// A short-circuiting && or || ends in a phi. What comes back round a loop is not known yet.
  Truth truth_of_phi(Instruction words) const {
    std::set<Truth> incoming;
    for (size_t at = 3; at < words.size(); at += 2) {
      if (!passed_.contains(words[at + 1])) return std::nullopt;
      if (edges_.contains({words[at + 1], block_})) incoming.insert(truth_[words[at]]);
    }
    return incoming.size() == 1 ? *incoming.begin() : std::nullopt;
  }

  void write_live(Instruction instruction, Words& words) const {
    const Opcode opcode = opcode_of(instruction);
    const auto decided = decided_.find(block_);
    if (opcode == kPhi) {
      write_phi(instruction, words);
    } else if (decided != decided_.end() && opcode == kBranchConditional) {
      append(words, kBranch, {decided->second});
    } else if (decided == decided_.end() || opcode != kSelectionMerge) {
      append(words, instruction);
    }
  }

  void write_phi(Instruction phi, Words& words) const {
    Words operands = {phi[1], phi[2]};
    for (size_t at = 3; at < phi.size(); at += 2) {
      if (edges_.contains({phi[at + 1], block_})) append(operands, phi.subspan(at, 2));
    }
    // A loop keeps its way back even if that is never taken, and any value will do for it.
    const auto loop = continue_of_.find(block_);
    if (loop != continue_of_.end() && !live_.contains(loop->second))
      operands.insert(operands.end(), {phi[2], loop->second});
    append(words, kPhi, operands);
  }

  /// It stays, empty, if a construct that stays names it.
  void write_dead_block(Words& words) const {
    const auto names_it = [&](const auto& header_and_block) { return header_and_block.second == block_; };
    const auto loop = std::ranges::find_if(continue_of_, names_it);
    if (loop != continue_of_.end()) {
      append(words, kLabel, {block_});
      append(words, kBranch, {loop->first});
    } else if (std::ranges::any_of(merge_of_, names_it)) {
      append(words, kLabel, {block_});
      append(words, kUnreachable, {});
    }
  }

  Instructions function_;
  std::vector<Truth>& truth_;
  uint32_t block_ = 0;  ///< The label of the block in hand; 0 before the first.
  std::set<uint32_t> passed_;
  std::set<uint32_t> live_;
  std::set<std::pair<uint32_t, uint32_t>> edges_;
  std::map<uint32_t, uint32_t> decided_;  ///< This and the next two are by the label of a construct's header.
  std::map<uint32_t, uint32_t> merge_of_;
  std::map<uint32_t, uint32_t> continue_of_;
};

class ModulePruner {
 public:
  explicit ModulePruner(std::span<const uint32_t> module)
      : header_(module.first(kHeaderWords)),
        instructions_(split(module.subspan(kHeaderWords))),
        truth_(module[kBoundWord]),
        is_type_(module[kBoundWord]),
        is_removed_(module[kBoundWord]) {
    Instructions rest = instructions_;
    globals_ = take_until(rest, kFunction, 0);
    while (!rest.empty()) {
      const Instructions function = take_until(rest, kFunctionEnd, 1);
      functions_[function[0][2]] = function;
    }
  }

  Words prune() {
    uint32_t entry_point = 0;
    for (const Instruction words : globals_) {
      const Opcode opcode = opcode_of(words);
      if (opcode == kEntryPoint) entry_point = words[2];
      if (opcode >= kTypeVoid && opcode <= kTypeFunction) is_type_[words[1]] = true;
      if (opcode == kConstantTrue || opcode == kConstantFalse) truth_[words[2]] = opcode == kConstantTrue;
    }
    for (const auto& [id, function] : functions_) mark_results(function, true);
    keep_function(entry_point);

    Words module(header_.begin(), header_.end());
    for (const Instruction words : globals_) {
      const bool annotates = opcode_of(words) == kName || opcode_of(words) == kDecorate;
      if (!annotates || !is_removed_[words[1]]) append(module, words);
    }
    append(module, code_);
    return module;
  }

 private:
  /// Up to the first with this opcode, and `more`.
  static Instructions take_until(Instructions& rest, Opcode opcode, size_t more) {
    const auto count = static_cast<size_t>(std::ranges::find(rest, opcode, opcode_of) - rest.begin()) + more;
    return std::exchange(rest, rest.subspan(count)).first(count);
  }

  void mark_results(Instructions function, bool removed) {
    for (const Instruction words : function) {
      if (words.size() > 2 && is_type_[words[1]]) is_removed_[words[2]] = removed;
    }
  }

  /// And those that it still calls.
  void keep_function(uint32_t id) {
    const Words words = FunctionPruner(functions_[id], truth_).write();
    const std::vector<Instruction> kept = split(words);
    mark_results(kept, false);
    append(code_, words);
    for (const Instruction instruction : kept) {
      if (opcode_of(instruction) == kFunctionCall && is_removed_[instruction[3]])
        keep_function(instruction[3]);
    }
  }

  std::span<const uint32_t> header_;
  std::vector<Instruction> instructions_;
  Instructions globals_;
  std::map<uint32_t, Instructions> functions_;
  std::vector<Truth> truth_;  ///< This and the next two are by id.
  std::vector<bool> is_type_;
  std::vector<bool> is_removed_;
  Words code_;
};

}  // namespace

std::vector<uint32_t> prune_branches(std::span<const uint32_t> module) {
  return ModulePruner(module).prune();
}

}  // namespace vknorm
