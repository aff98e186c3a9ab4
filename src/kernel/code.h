// A module under construction. What is added is folded where it can be, and never computed twice.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "kernel/spirv.h"

namespace vknorm::spirv {

using Id = uint32_t;  ///< Of a statement; 0 for none.
using Ids = std::vector<Id>;

struct Statement {
  Opcode opcode{};
  Id type = 0;
  Ids operands;
  Id zero = 0;  ///< Of a type, once that constant has been asked for.
  bool precise = false;
  bool movable = false;  ///< It may also run where it was not asked for.
  Id block = 0;        ///< 0 for a declaration, and for a struct or an array, which is only ever taken apart.
  uint32_t depth = 0;  ///< Of its block among the dominators.
};

/// Keeps references valid as it grows, like a deque, whose indexing took a fifth of the time.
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

  /// A statement in no block: `add` makes a new one, and `declare` finds an equal one if it can.
  Id add(Opcode opcode, Id type, Ids operands);
  Id declare(Opcode opcode, Id type, Ids operands);

  /// Appends a statement to the current block, as it is.
  Id place(Opcode opcode, Id type, Ids operands) { return place(add(opcode, type, std::move(operands))); }
  Id place(Id statement);
  void begin_block(Id label);

  /// The result of an instruction, which is placed only if it is neither known nor at hand.
  Id compute(Opcode opcode, Id type, const Ids& operands, bool precise = false);

  /// Where the result of an instruction is noted, and whether such a result can be used in the current block.
  Id& known(Opcode opcode, Id type, const Ids& operands, uint32_t condition);
  bool is_at_hand(Id value) const;

  /// Every scalar in it has these bits.
  Id constant(Id type, uint32_t bits);
  std::optional<uint32_t> bits_of(Id value);

  bool is_aggregate(Id type) {
    return statements_[type].opcode == kTypeStruct || statements_[type].opcode == kTypeArray;
  }
  Id extract(Id composite, uint32_t index);
  Ids parts_of(Id composite);
  Id construct(Id type, Ids parts);

  /// The module whose entry point is `body`, with only what that needs.
  std::vector<uint32_t> write(uint32_t version, uint32_t local_size, bool tagged);

  Ids preamble;     ///< Capabilities, extensions and the memory model.
  Ids annotations;  ///< Names, then decorations.
  Ids body;
  size_t impurities = 0;  ///< Instructions so far that had an effect, or whose result could change.
  Ids dominators;         ///< The labels of the blocks that every way to the current one passes, and its own.

 private:
  Ids part_types(Id type);
  Id fold(Opcode opcode, Id type, const Ids& operands);
  Id fold_select(Id type, const Ids& operands);

  Statements statements_;
  std::u32string key_;  ///< Reused, since most lookups find something.
  std::unordered_map<std::u32string, Id> known_{4096};
  std::unordered_map<uint64_t, Id> constants_;
  uint32_t effects_ = 0;  ///< So far. A load is at hand only until the next.
};

constexpr bool has_effect(Opcode opcode) {
  return result_words(opcode) < 2 || (opcode >= kFirstAtomic && opcode <= kLastAtomic);
}

}  // namespace vknorm::spirv
