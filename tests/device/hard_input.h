// Inputs of the kinds that broke other implementations, each with its right result written out. Every test
// runs on both reduction paths and in each arrangement.
#pragma once

#include <functional>
#include <tuple>

#include "device/device_test.h"

namespace vknorm::testing {

/// The value at each row-major index.
using Pattern = std::function<double(size_t)>;

/// These values over and over.
Pattern cycle(const Values& values);

/// `count` times `head`, and `tail` from there on.
Pattern first(size_t count, double head, double tail);

/// The case's input from a pattern, with weights of 1 and biases of 0.
Inputs inputs_of(const CaseBuilder& builder, const Pattern& input);

enum class Arrangement {
  dense,
  gaps,   ///< Off alignment, with NaNs between rows or channels.
  pack4,  ///< In place where the types allow. A batch that is no multiple of four is repeated four times.
};

class HardInput : public ::testing::TestWithParam<std::tuple<Arrangement, bool>> {
 protected:
  static bool subgroups() { return std::get<bool>(GetParam()); }

  /// The case in this test's arrangement and on its path.
  static Case arranged(const CaseBuilder& builder);

  /// Runs it against float64. The report holds the outputs of the batch as it was given.
  static Report run(const CaseBuilder& builder, Inputs inputs, int submissions = 2);

  /// Runs it against float64, and against `expected` to the same accuracy.
  static Report expect(const CaseBuilder& builder, const Inputs& inputs, const Pattern& expected,
                       int submissions = 2);
  static Report expect(const CaseBuilder& builder, const Pattern& input, const Pattern& expected);
};

}  // namespace vknorm::testing
