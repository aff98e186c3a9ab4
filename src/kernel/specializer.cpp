// The specializer's control flow. It steps through the template as an interpreter would, and hands each
// ordinary instruction to the Translator, which appends to the output what it cannot work out at once.
//
//   A call                        is inlined.
//   A branch on a constant        is simply taken. That is also what unrolls an [[unroll]] loop.
//   A branch on a run-time value  is written out. Both arms are followed, and where they meet again,
//                                 each local variable that they left different becomes a phi.
//   Any other loop                is written out, with a phi for each local variable that it changes.
//
// This relies on glslang's structured control flow: each `if` and each loop names its merge block, in which
// its paths meet. A `uint32_t` block is a label of the template, and an `Id` belongs to the output.
#include "kernel/specializer.h"

#include <algorithm>
#include <functional>

#include "kernel/translator.h"

namespace vknorm::spirv {
namespace {

/// The local variables' values and the dominating blocks, at one point of the output.
struct State {
  Ids locals;
  Ids dominators;
};

/// A block that several paths lead to: a merge block, or a loop's header or continue block. Each path stops
/// there and leaves its state. The block itself is written once all have arrived.
struct JoinPoint {
  uint32_t block;  ///< Its label in the template.
  Id label;        ///< Its label in the output.
  std::vector<State> arrivals = {};
};

/// Makes one value, such as a phi, of those that a local variable has on several paths.
using Combine = std::function<Id(const Ids& values)>;

class Specializer {
 public:
  Specializer(const Kernel& kernel, std::span<const uint32_t> words)
      : translator_(kernel, words[kBoundWord], code_), positions_(translator_.values.size()) {
    for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16) {
      const Opcode opcode = opcode_of(words[at]);
      const size_t results = result_words(opcode);
      module_.push_back({opcode, results == 2 ? words[at + 1] : 0, results > 0 ? words[at + results] : 0,
                         words.subspan(at + 1 + results, (words[at] >> 16) - 1 - results)});
      if (opcode == kFunction || opcode == kLabel) positions_[module_.back().result] = module_.size();
    }
    code_.begin_block(new_label());
    for (size_t at = 0; module_[at].opcode != kFunction; ++at) translator_.declare(module_[at]);
    call(std::ranges::find(module_, kEntryPoint, &Instruction::opcode)->operands.subspan(1, 1));
  }

  Code& code() { return code_; }

 private:
  Id new_label() { return code_.add(kLabel, 0, {}); }
  State state() const { return {translator_.locals, code_.dominators}; }

  void resume(const State& state) {
    translator_.locals = state.locals;
    code_.dominators = state.dominators;
  }

  /// Inlines a call, and returns its result. `operands` are the function and its arguments. GLSL has no
  /// recursion, so each call can overwrite what the function's ids stood for in the one before.
  Id call(std::span<const uint32_t> operands) {
    const size_t callers_locals = translator_.locals.size();
    const Instruction* at = &module_[positions_[operands[0]]];
    for (const uint32_t argument : operands.subspan(1))
      translator_.values[at++->result] = translator_.values[argument];
    // A pure function's result is reused for equal arguments. Shaders ask for the same address many times.
    const Ids arguments = translator_.contents_of(operands.subspan(1));
    Id& result = code_.cached(kFunctionCall, operands[0], arguments, 0);
    if (code_.is_available(result)) return result;
    const size_t impure_before = code_.impure_count;
    const uint32_t entry = at->result;
    for (; at->opcode != kFunctionEnd; ++at) {
      if (at->opcode == kVariable || at->opcode == kPhi) positions_[at->result] = translator_.allocate(*at);
    }
    joins_at_calls_.push_back(open_joins_.size());
    run(entry);
    joins_at_calls_.pop_back();
    translator_.locals.resize(callers_locals);
    if (code_.impure_count == impure_before && translator_.contents_of(operands.subspan(1)) == arguments)
      result = returned_;
    return returned_;
  }

  /// Runs from `block` until the function returns, or the path reaches an open join point.
  void run(uint32_t block) {
    while (block != 0) {
      const Instruction* merge = &module_[positions_[block]];
      // Find the block's merge instruction, or else its last. SPIR-V numbers all of those consecutively.
      while (merge->opcode < kLoopMerge || merge->opcode > kUnreachable) ++merge;
      const bool stays_a_loop = merge->opcode == kLoopMerge && merge->operands[2] != kUnrollHint;
      block = stays_a_loop ? write_loop(block, *merge) : run_block(block);
    }
  }

  /// Returns the block to go on with, or 0 where the path ends. So do `jump`, `write_branch`, `write_loop`
  /// and `write_join`.
  uint32_t run_block(uint32_t block) {
    Ids& values = translator_.values;
    uint32_t merge = 0;
    for (const Instruction* at = &module_[positions_[block]];; ++at) {
      switch (at->opcode) {
        case kVariable:
        case kLoopMerge:
          break;
        case kPhi:
          values[at->result] = translator_.locals[positions_[at->result]];
          break;
        case kFunctionCall:
          values[at->result] = call(at->operands);
          break;
        case kSelectionMerge:
          merge = at->operands[0];
          break;
        case kBranch:
          return jump(block, at->operands[0]);
        case kBranchConditional:
          if (const auto taken = code_.bits_of(values[at->operands[0]]))
            return jump(block, at->operands[*taken != 0 ? 1 : 2]);
          return write_branch(block, *at, merge);
        case kReturn:
        case kReturnValue:
          returned_ = at->opcode == kReturnValue ? values[at->operands[0]] : 0;
          if (joins_at_calls_.size() == 1) code_.place(kReturn, 0, {});
          require(joins_at_calls_.size() == 1 || open_joins_.size() == joins_at_calls_.back(),
                  "a return, or a break of an unrolled loop, must depend only on constants");
          return 0;
        default:
          require(at->opcode != kSwitch, "there is no switch");
          translator_.execute(*at);
      }
    }
  }

  uint32_t jump(uint32_t from, uint32_t to) {
    const JoinPoint* join = take_edge(from, to);
    if (join != nullptr) code_.place(kBranch, 0, {join->label});
    return join != nullptr ? 0 : to;
  }

  /// Writes a branch whose condition is known only at run time. `merge` is the `if`'s merge block, or 0 if
  /// the branch is a loop's exit test.
  uint32_t write_branch(uint32_t from, const Instruction& branch, uint32_t merge) {
    const auto is_join = [&](uint32_t target) {
      return std::ranges::count(open_joins_, target, &JoinPoint::block) > 0;
    };
    require(merge != 0 || std::ranges::any_of(branch.operands.subspan(1, 2), is_join),
            "an unrolled loop's condition must be constant");
    const size_t start = code_.body.size();
    const Id condition = translator_.values[branch.operands[0]];
    JoinPoint joined = {merge, new_label()};
    if (merge != 0) code_.place(kSelectionMerge, 0, {joined.label, 0});
    const Id placed = code_.place(kBranchConditional, 0, {condition});
    const State before = state();
    ptrdiff_t own_statements = 2;  // The merge and the branch. Each arm adds a label and a jump.
    open_joins_.push_back(&joined);
    for (const uint32_t target : branch.operands.subspan(1, 2)) {
      resume(before);
      const JoinPoint* join = take_edge(from, target);
      code_[placed].operands.push_back(join != nullptr ? join->label : new_label());
      if (join != nullptr) continue;
      code_.begin_block(code_[placed].operands.back());
      run(target);
      own_statements += 2;
    }
    open_joins_.pop_back();
    if (merge == 0) return 0;

    const Ids arms(code_.body.begin() + static_cast<ptrdiff_t>(start), code_.body.end());
    const auto must_stay = [&](Id statement) { return !code_[statement].movable; };
    if (joined.arrivals.size() != 2 || std::ranges::count_if(arms, must_stay) != own_statements)
      return write_join(joined);
    // The arms have nothing but harmless arithmetic, so run both without a branch, and select the results.
    code_.body.resize(start);
    resume(before);
    for (const Id statement : arms) {
      if (!must_stay(statement)) code_.place(statement);
    }
    translator_.locals =
        combine(joined.arrivals, [&](const Ids& values) { return select(condition, values); });
    return merge;
  }

  /// Marks a for loop's counters as changing, which saves `write_loop` a pass. They are the header's phis
  /// that the continue block, `next`, adds to.
  State with_counters_changed(State state, uint32_t header, uint32_t next) {
    for (const Instruction* phi = &module_[positions_[header]]; phi->opcode == kPhi; ++phi) {
      for (const Instruction* at = &module_[positions_[next]]; at->opcode != kBranch; ++at) {
        if (at->opcode == kIAdd && std::ranges::count(phi->operands, at->result) > 0)
          state.locals[positions_[phi->result]] = code_.add(kUndef, translator_.values[phi->type], {});
      }
    }
    return state;
  }

  /// A local variable that the loop changes needs a phi in its header, but only writing the body shows which
  /// those are. So this starts with phis for the counters, and writes the loop again while it finds more.
  uint32_t write_loop(uint32_t header, const Instruction& merge) {
    const size_t start = code_.body.size();
    const State entry = state();
    State changed = with_counters_changed(entry, header, merge.operands[1]);
    while (true) {
      JoinPoint back_edge = {header, new_label()};
      JoinPoint next = {merge.operands[1], new_label()};
      JoinPoint done = {merge.operands[0], new_label()};
      code_.place(kBranch, 0, {back_edge.label});
      code_.begin_block(back_edge.label);
      translator_.locals = combine({entry, changed}, [&](const Ids& values) {
        return code_.place(kPhi, code_[values[0]].type, {values[0], entry.dominators.back()});
      });
      const State top = state();
      const Id first = new_label();
      code_.place(kLoopMerge, 0, {done.label, next.label, merge.operands[2]});
      code_.place(kBranch, 0, {first});
      code_.begin_block(first);
      open_joins_.insert(open_joins_.end(), {&back_edge, &done, &next});
      run(run_block(header));
      open_joins_.pop_back();
      // SPIR-V requires a loop's back edge, even if the body always breaks.
      if (next.arrivals.empty()) next.arrivals.push_back(top);
      run(write_join(next));
      open_joins_.resize(open_joins_.size() - 2);

      // The values are a local's before the loop, at its top, and on the back edge. Where the first two are
      // equal it has no phi yet, and needs one. Otherwise its phi now gets the back edge's value.
      bool settled = true;
      changed.locals = combine({entry, top, back_edge.arrivals[0]}, [&](const Ids& values) {
        if (values[1] == values[0]) {
          settled = false;
          return values[2];
        }
        code_[values[1]].operands.insert(code_[values[1]].operands.end(),
                                         {values[2], back_edge.arrivals[0].dominators.back()});
        return values[1];
      });
      if (settled) return write_join(done);
      code_.body.resize(start);
      resume(entry);
    }
  }

  /// Gives the phis of `to` their values for this edge. If `to` is an open join point, adds this path's state
  /// to it and returns it.
  const JoinPoint* take_edge(uint32_t from, uint32_t to) {
    for (const Instruction* phi = &module_[positions_[to]]; phi->opcode == kPhi; ++phi) {
      const uint32_t value = *(std::ranges::find(phi->operands, from) - 1);
      translator_.locals[positions_[phi->result]] = translator_.values[value];
    }
    const auto join = std::ranges::find(open_joins_, to, &JoinPoint::block);
    if (join == open_joins_.end()) return nullptr;
    (*join)->arrivals.push_back(state());
    return *join;
  }

  /// Begins the join point's block, with a phi for each local variable on which its paths differ.
  uint32_t write_join(const JoinPoint& join) {
    Ids& common = code_.dominators;
    if (!join.arrivals.empty()) common = join.arrivals[0].dominators;
    for (const State& other : join.arrivals)
      common.erase(std::ranges::mismatch(common, other.dominators).in1, common.end());
    code_.begin_block(join.label);
    if (join.arrivals.empty()) {
      code_.place(kUnreachable, 0, {});
      return 0;
    }
    translator_.locals = combine(join.arrivals, [&](const Ids& values) {
      Ids operands;
      for (size_t way = 0; way < values.size(); ++way)
        operands.insert(operands.end(), {values[way], join.arrivals[way].dominators.back()});
      return code_.place(kPhi, code_[values[0]].type, std::move(operands));
    });
    return join.block;
  }

  Id select(Id condition, const Ids& values) {
    const Id type = code_[values[0]].type;
    if (code_[type].opcode == kTypeVector) {
      const uint32_t lanes = code_[type].operands[1];
      condition = code_.construct(code_.declare(kTypeVector, 0, {code_[condition].type, lanes}),
                                  Ids(lanes, condition));
    }
    return code_.compute(kSelect, type, {condition, values[0], values[1]});
  }

  /// Merges the states' local variables. Structs and arrays are merged member by member, and each scalar or
  /// vector on which the states differ becomes what `differing` returns.
  Ids combine(const std::vector<State>& states, const Combine& differing) {
    std::vector<Ids> lists;
    for (const State& state : states) lists.push_back(state.locals);
    return combine_lists(lists, differing);
  }

  Ids combine_lists(const std::vector<Ids>& lists, const Combine& differing) {
    Ids combined = lists[0];
    for (size_t index = 0; index < combined.size(); ++index) {
      if (std::ranges::all_of(lists, [&](const Ids& list) { return list[index] == combined[index]; }))
        continue;
      const Id type = code_[combined[index]].type;
      Ids values;
      std::vector<Ids> parts;
      for (const Ids& list : lists) {
        values.push_back(list[index]);
        if (code_.is_aggregate(type)) parts.push_back(code_.parts_of(list[index]));
      }
      combined[index] =
          parts.empty() ? differing(values) : code_.construct(type, combine_lists(parts, differing));
    }
    return combined;
  }

  Code code_;
  Translator translator_;
  std::vector<Instruction> module_;
  /// By the template's id. For a function or a block: the index in `module_` after its first instruction. For
  /// a variable or a phi: its index in `translator_.locals`.
  std::vector<size_t> positions_;
  std::vector<JoinPoint*> open_joins_;  ///< Of the branches and loops that are being written.
  std::vector<size_t> joins_at_calls_;  ///< For each call in progress, how many were open at its start.
  Id returned_ = 0;
};

}  // namespace
}  // namespace vknorm::spirv

std::vector<uint32_t> vknorm::kernel_spirv(const Kernel& kernel, bool tagged) {
  const std::vector<uint32_t>& words = words_of(*kernel.module);
  return spirv::Specializer(kernel, words).code().write(words[1], kernel.local_size, tagged);
}
