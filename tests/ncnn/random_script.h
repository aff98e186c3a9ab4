// Random models of norms, their neighbours and the layers that end a fusion, as scripts (script.h).
#pragma once

#include <map>
#include <random>

#include "test_net.h"

namespace vknorm::test {

/// The same numbers from a seed with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }

  template <typename Option>
  Option among(std::initializer_list<Option> options) {
    return options.begin()[below(options.size())];
  }

 private:
  std::mt19937 random_;
};

struct RandomScript {
  std::string script;

  /// The model takes any length along one axis, as a transformer does. A size of -k stands for k times that.
  std::map<std::string, Dims> inputs;

  int norms = 0;               ///< That load_param should find,
  bool has_obstacles = false;  ///< unless it has layers on the CPU, or with feature masks.
};

RandomScript random_script(Dice& dice);

/// Sizes as in RandomScript::inputs, for a given length.
Dims with_length(Dims sizes, int64_t length);

}  // namespace vknorm::test
