// Turns a module's instructions into Code, one at a time, with a kernel's constants in place. Local variables
// exist only here, as the values that they hold.
#pragma once

#include <map>
#include <span>

#include "kernel/code.h"
#include "kernel/kernel.h"

namespace vknorm::spirv {

/// Of the module as it was compiled, with that module's ids.
struct Instruction {
  Opcode opcode;
  uint32_t type;
  uint32_t result;
  std::span<const uint32_t> operands;
};

/// For the rules in specializer.h, which only a change to the library's own shaders can break.
void require(bool kept, const char* rule);

class Translator {
 public:
  Translator(const Kernel& kernel, size_t id_bound, Code& code);

  /// For all that comes before the functions.
  void declare(const Instruction& instruction);

  /// For all inside them but calls and control flow.
  void execute(const Instruction& instruction);

  /// Gives a variable or a phi a place at the end of `locals`, and returns its index.
  size_t allocate(const Instruction& instruction);

  /// What these ids of the module stand for or, if they point to locals, what those hold.
  Ids contents_of(std::span<const uint32_t> ids);

  Ids values;  ///< What each of the module's ids stands for by now.
  Ids locals;

 private:
  const Ids& operands_of(const Instruction& instruction);  ///< Until the next call.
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
  std::vector<bool> precise_;
  std::map<std::pair<uint32_t, uint32_t>, Id> buffers_;
  Id push_constants_ = 0;
  Ids operands_;  ///< Reused, since most instructions fold to nothing.
};

}  // namespace vknorm::spirv
