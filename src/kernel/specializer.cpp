// Follows a module's control flow, in the structured form that glslang emits.
#include "kernel/specializer.h"

#include <algorithm>
#include <functional>

#include "kernel/translator.h"

namespace vknorm::spirv {
namespace {

/// What holds at one point of the code that is being written.
struct State {
  Ids locals;
  Ids dominators;
};

/// A block that control can reach in more than one way at run time.
struct Exit {
  uint32_t block;  ///< The module's label for it,
  Id label;        ///< and the code's.
  std::vector<State> arrivals = {};
};

using Combine = std::function<Id(const Ids& values)>;

class Specializer {
 public:
  Specializer(const Kernel& kernel, std::span<const uint32_t> words)
      : translator_(kernel, words[kBoundWord], code_), places_(translator_.values.size()) {
    for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16) {
      const Opcode opcode = opcode_of(words[at]);
      const size_t results = result_words(opcode);
      module_.push_back({opcode, results == 2 ? words[at + 1] : 0, results > 0 ? words[at + results] : 0,
                         words.subspan(at + 1 + results, (words[at] >> 16) - 1 - results)});
      if (opcode == kFunction || opcode == kLabel) places_[module_.back().result] = module_.size();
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

  /// `operands` are the function and its arguments. Shaders do not recurse, so their ids can be reused.
  Id call(std::span<const uint32_t> operands) {
    const size_t callers_locals = translator_.locals.size();
    const Instruction* at = &module_[places_[operands[0]]];
    for (const uint32_t argument : operands.subspan(1))
      translator_.values[at++->result] = translator_.values[argument];
    // Most calls ask again what a slot's fields or a row's address are.
    const Ids arguments = translator_.contents_of(operands.subspan(1));
    Id& known = code_.known(kFunctionCall, operands[0], arguments, 0);
    if (code_.is_at_hand(known)) return known;
    const size_t impurities = code_.impurities;
    const uint32_t entry = at->result;
    for (; at->opcode != kFunctionEnd; ++at) {
      if (at->opcode == kVariable || at->opcode == kPhi) places_[at->result] = translator_.allocate(*at);
    }
    callers_exits_.push_back(exits_.size());
    run(entry);
    callers_exits_.pop_back();
    translator_.locals.resize(callers_locals);
    if (code_.impurities == impurities && translator_.contents_of(operands.subspan(1)) == arguments)
      known = returned_;
    return returned_;
  }

  /// Until the function returns, or control leaves by an exit.
  void run(uint32_t block) {
    while (block != 0) {
      const Instruction* merge = &module_[places_[block]];
      while (merge->opcode < kLoopMerge || merge->opcode > kUnreachable) ++merge;
      const bool stays_a_loop = merge->opcode == kLoopMerge && merge->operands[2] != kUnrollHint;
      block = stays_a_loop ? run_loop(block, *merge) : run_block(block);
    }
  }

  /// This and the next three return the block to go on with, or 0.
  uint32_t run_block(uint32_t block) {
    Ids& values = translator_.values;
    uint32_t merge = 0;
    for (const Instruction* at = &module_[places_[block]];; ++at) {
      switch (at->opcode) {
        case kVariable:
        case kLoopMerge:
          break;
        case kPhi:
          values[at->result] = translator_.locals[places_[at->result]];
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
          return fork(block, *at, merge);
        case kReturn:
        case kReturnValue:
          returned_ = at->opcode == kReturnValue ? values[at->operands[0]] : 0;
          if (callers_exits_.size() == 1) code_.place(kReturn, 0, {});
          require(callers_exits_.size() == 1 || exits_.size() == callers_exits_.back(),
                  "a return, or a break of an unrolled loop, must depend only on constants");
          return 0;
        default:
          require(at->opcode != kSwitch, "there is no switch");
          translator_.execute(*at);
      }
    }
  }

  uint32_t jump(uint32_t from, uint32_t to) {
    const Exit* exit = take_edge(from, to);
    if (exit != nullptr) code_.place(kBranch, 0, {exit->label});
    return exit != nullptr ? 0 : to;
  }

  /// `merge` is 0 for the condition of a loop.
  uint32_t fork(uint32_t from, const Instruction& branch, uint32_t merge) {
    const auto is_exit = [&](uint32_t target) {
      return std::ranges::count(exits_, target, &Exit::block) > 0;
    };
    require(merge != 0 || std::ranges::any_of(branch.operands.subspan(1, 2), is_exit),
            "an unrolled loop's condition must be constant");
    const size_t start = code_.body.size();
    const Id condition = translator_.values[branch.operands[0]];
    Exit joined = {merge, new_label()};
    if (merge != 0) code_.place(kSelectionMerge, 0, {joined.label, 0});
    const Id placed = code_.place(kBranchConditional, 0, {condition});
    const State before = state();
    ptrdiff_t own_statements = 2;
    exits_.push_back(&joined);
    for (const uint32_t target : branch.operands.subspan(1, 2)) {
      resume(before);
      const Exit* exit = take_edge(from, target);
      code_[placed].operands.push_back(exit != nullptr ? exit->label : new_label());
      if (exit != nullptr) continue;
      code_.begin_block(code_[placed].operands.back());
      run(target);
      own_statements += 2;
    }
    exits_.pop_back();
    if (merge == 0) return 0;

    const Ids arms(code_.body.begin() + static_cast<ptrdiff_t>(start), code_.body.end());
    const auto is_fixed = [&](Id statement) { return !code_[statement].movable; };
    if (joined.arrivals.size() != 2 || std::ranges::count_if(arms, is_fixed) != own_statements)
      return arrive(joined);
    // The arms only compute, so both can run.
    code_.body.resize(start);
    resume(before);
    for (const Id statement : arms) {
      if (!is_fixed(statement)) code_.place(statement);
    }
    translator_.locals =
        combine(joined.arrivals, [&](const Ids& values) { return select(condition, values); });
    return merge;
  }

  /// Gives other values to the counters of a for loop, which are the phis that its continue block computes.
  State with_counters_changed(State state, uint32_t header, uint32_t next) {
    for (const Instruction* phi = &module_[places_[header]]; phi->opcode == kPhi; ++phi) {
      for (const Instruction* at = &module_[places_[next]]; at->opcode != kBranch; ++at) {
        if (at->opcode == kIAdd && std::ranges::count(phi->operands, at->result) > 0)
          state.locals[places_[phi->result]] = code_.add(kUndef, translator_.values[phi->type], {});
      }
    }
    return state;
  }

  /// Writes the loop as if only its counter changed, and then again with a phi for each local that did.
  uint32_t run_loop(uint32_t header, const Instruction& merge) {
    const size_t start = code_.body.size();
    const State entry = state();
    State changed = with_counters_changed(entry, header, merge.operands[1]);
    while (true) {
      Exit again = {header, new_label()};
      Exit next = {merge.operands[1], new_label()};
      Exit done = {merge.operands[0], new_label()};
      code_.place(kBranch, 0, {again.label});
      code_.begin_block(again.label);
      translator_.locals = combine({entry, changed}, [&](const Ids& values) {
        return code_.place(kPhi, code_[values[0]].type, {values[0], entry.dominators.back()});
      });
      const State top = state();
      const Id first = new_label();
      code_.place(kLoopMerge, 0, {done.label, next.label, merge.operands[2]});
      code_.place(kBranch, 0, {first});
      code_.begin_block(first);
      exits_.insert(exits_.end(), {&again, &done, &next});
      run(run_block(header));
      exits_.pop_back();
      // A loop keeps its way back even if that is never taken.
      if (next.arrivals.empty()) next.arrivals.push_back(top);
      run(arrive(next));
      exits_.resize(exits_.size() - 2);

      bool settled = true;
      changed.locals = combine({entry, top, again.arrivals[0]}, [&](const Ids& values) {
        if (values[1] == values[0]) {
          settled = false;
          return values[2];
        }
        code_[values[1]].operands.insert(code_[values[1]].operands.end(),
                                         {values[2], again.arrivals[0].dominators.back()});
        return values[1];
      });
      if (settled) return arrive(done);
      code_.body.resize(start);
      resume(entry);
    }
  }

  /// Sets the phis of `to`. If that is an exit, notes the arrival.
  const Exit* take_edge(uint32_t from, uint32_t to) {
    for (const Instruction* phi = &module_[places_[to]]; phi->opcode == kPhi; ++phi) {
      const uint32_t value = *(std::ranges::find(phi->operands, from) - 1);
      translator_.locals[places_[phi->result]] = translator_.values[value];
    }
    const auto exit = std::ranges::find(exits_, to, &Exit::block);
    if (exit == exits_.end()) return nullptr;
    (*exit)->arrivals.push_back(state());
    return *exit;
  }

  uint32_t arrive(const Exit& exit) {
    Ids& common = code_.dominators;
    if (!exit.arrivals.empty()) common = exit.arrivals[0].dominators;
    for (const State& other : exit.arrivals)
      common.erase(std::ranges::mismatch(common, other.dominators).in1, common.end());
    code_.begin_block(exit.label);
    if (exit.arrivals.empty()) {
      code_.place(kUnreachable, 0, {});
      return 0;
    }
    translator_.locals = combine(exit.arrivals, [&](const Ids& values) {
      Ids operands;
      for (size_t way = 0; way < values.size(); ++way)
        operands.insert(operands.end(), {values[way], exit.arrivals[way].dominators.back()});
      return code_.place(kPhi, code_[values[0]].type, std::move(operands));
    });
    return exit.block;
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

  /// The states' locals, with what `differing` gives for each scalar or vector that is not the same in all.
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
  /// By id: in `module_`, what follows a function's or a block's first instruction; in the locals, a phi's.
  std::vector<size_t> places_;
  std::vector<Exit*> exits_;
  std::vector<size_t> callers_exits_;  ///< For each running call, how many exits there were before it.
  Id returned_ = 0;
};

}  // namespace
}  // namespace vknorm::spirv

std::vector<uint32_t> vknorm::kernel_spirv(const Kernel& kernel, bool tagged) {
  const std::vector<uint32_t>& words = words_of(*kernel.module);
  return spirv::Specializer(kernel, words).code().write(words[1], kernel.local_size, tagged);
}
