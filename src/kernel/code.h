// The specializer's output while it is being built. As instructions are added, constants are folded and
// common subexpressions are shared. `write` then removes dead code, and gives the SPIR-V.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "kernel/spirv.h"

namespace vknorm::spirv {

using Id = uint32_t;  ///< The index of a Statement, or 0 for none. `write` renumbers them.
using Ids = std::vector<Id>;

/// An instruction of the output, which also stands for the value or the type that it defines.
struct Statement {
  Opcode opcode{};
  Id type = 0;
  Ids operands;
  Id zero = 0;           ///< For a type: its constant 0, once that has been made.
  bool precise = false;  ///< It gets the decoration NoContraction.
  bool movable = false;  ///< It is safe to run outside its `if`: it reads no buffer, and cannot divide by 0.
  Id block = 0;        ///< 0 for a declaration, and for a struct or an array, which is only ever taken apart.
  uint32_t depth = 0;  ///< Its block's index in Code::dominators.
};

/// A list whose elements never move. With a std::deque, a fifth of the specializer's time goes into indexing.
class Statements {
 public:
  Statements() { add({}); }

  Statement& operator[](Id id) const { return (*pages_[id / kPageSize])[id % kPageSize]; }
  Id size() const { return size_; }

  Id add(Statement statement) {
    if (size_ % kPageSize == 0) pages_.push_back(std::make_unique<std::array<Statement, kPageSize>>());
    (*this)[size_] = std::move(statement);
    return size_++;
  }

 private:
  static constexpr Id kPageSize = 512;
  std::vector<std::unique_ptr<std::array<Statement, kPageSize>>> pages_;
  Id size_ = 0;
};

class Code {
 public:
  Statement& operator[](Id id) { return statements_[id]; }

  /// These put a statement into no block. `add` always makes a new one, and `declare` reuses an equal one.
  Id add(Opcode opcode, Id type, Ids operands);
  Id declare(Opcode opcode, Id type, Ids operands);

  /// Appends a statement to the current block, without folding or sharing.
  Id place(Opcode opcode, Id type, Ids operands) { return place(add(opcode, type, std::move(operands))); }
  Id place(Id statement);
  void begin_block(Id label);

  /// The result of an instruction. It is appended only if it does not fold, and no equal one is available.
  Id compute(Opcode opcode, Id type, const Ids& operands, bool precise = false);

  /// The cache's entry for an instruction: its latest result, or 0. Instructions with different `variant`s do
  /// not share one.
  Id& cached(Opcode opcode, Id type, const Ids& operands, uint32_t variant);

  /// Whether the current block may use `value`: it is a constant, or its block dominates this one.
  bool is_available(Id value) const;

  /// A constant in which every scalar has these bits.
  Id constant(Id type, uint32_t bits);

  /// The reverse, or nothing if `value` is no such constant.
  std::optional<uint32_t> bits_of(Id value);

  bool is_aggregate(Id type) {
    return statements_[type].opcode == kTypeStruct || statements_[type].opcode == kTypeArray;
  }
  Id extract(Id composite, uint32_t index);
  Ids parts_of(Id composite);
  Id construct(Id type, Ids parts);

  /// The SPIR-V of a module whose entry point is `body`. `tagged` is as in kernel_spirv.
  std::vector<uint32_t> write(uint32_t version, uint32_t local_size, bool tagged);

  Ids preamble;     ///< Capabilities, extensions and the memory model.
  Ids annotations;  ///< Names, then decorations.
  Ids body;
  size_t impure_count = 0;  ///< Counts side effects and loads from buffers or shared memory.
  Ids dominators;           ///< The labels of the blocks on every path to the current one, which is the last.

 private:
  Ids part_types(Id type);
  Id fold(Opcode opcode, Id type, const Ids& operands);
  Id fold_select(Id type, const Ids& operands);

  Statements statements_;
  std::u32string key_;  ///< A member only so that a lookup allocates nothing.
  std::unordered_map<std::u32string, Id> cache_{4096};
  std::unordered_map<uint64_t, Id> constants_;
  uint32_t effect_count_ = 0;  ///< Counts side effects. A load can be reused only until the next one.
};

constexpr bool has_effect(Opcode opcode) {
  return result_words(opcode) < 2 || (opcode >= kFirstAtomic && opcode <= kLastAtomic);
}

}  // namespace vknorm::spirv
