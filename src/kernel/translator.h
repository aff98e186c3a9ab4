// Translates the template's instructions into the output, one at a time, with the kernel's constants
// filled in. Local variables do not reach the output: a store notes a variable's new value here, and a
// load looks it up.
#pragma once

#include <map>
#include <set>
#include <span>

#include "kernel/code.h"
#include "kernel/kernel.h"

namespace vknorm::spirv {

/// An instruction of the template, with the template's ids.
struct Instruction {
  Opcode opcode;
  uint32_t type;
  uint32_t result;
  std::span<const uint32_t> operands;
};

/// Aborts unless a rule of specializer.h is kept. Only a change to the library's own shaders can break one.
void require(bool kept, const char* rule);

class Translator {
 public:
  Translator(const Kernel& kernel, size_t id_bound, Code& code);

  /// For the instructions before the first function: types, constants, decorations and global variables.
  void declare(const Instruction& instruction);

  /// For those inside a function, except calls and control flow.
  void execute(const Instruction& instruction);

  /// Gives a variable or a phi a place at the end of `locals`, and returns its index.
  size_t allocate(const Instruction& instruction);

  /// The output's value for each of these ids. A pointer to a local variable gives that variable's value.
  Ids contents_of(std::span<const uint32_t> ids);

  Ids values;  ///< For each id of the template, its current value in the output.
  Ids locals;  ///< The current values of the variables and phis of all calls in progress.

 private:
  /// With the output's ids. The next call overwrites the result.
  const Ids& operands_of(const Instruction& instruction);
  std::optional<uint32_t> decoration(uint32_t target, Decoration which) const;
  Id translate(const Instruction& instruction, Id type, const Ids& operands);
  Id access(uint32_t base, Id type, Ids chain);
  Id buffer(uint32_t array, uint32_t binding);
  Id push_constants();
  Id insert(Id composite, std::span<const uint32_t> path, Id value);
  Id extract(Id composite, std::span<const uint32_t> path);

  const Kernel& kernel_;
  Code& code_;
  std::multimap<uint32_t, Instruction> decorations_;
  std::set<Id> restrict_blocks_;  ///< The types of buffers that are declared `restrict`.
  std::vector<bool> precise_;
  std::map<std::pair<uint32_t, uint32_t>, Id> buffers_;
  Id push_constants_ = 0;
  Ids operands_;  ///< A member only so that an instruction that folds away allocates nothing.
};

}  // namespace vknorm::spirv
