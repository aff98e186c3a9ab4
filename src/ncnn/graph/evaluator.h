#pragma once

#include <unordered_map>

#include "ncnn/graph/forms.h"

namespace vknorm::plugin {

/// Runs layers on formulas instead of numbers, from one blob x on.
///
/// While a net loads, this is a trial, on made-up sizes and with guesses for MemoryData's values. It may then
/// take a chain for a norm that is none, but the blobs that come show that before anything runs.
class Evaluator {
 public:
  struct Value {
    Polynomial formula;
    AxisSet varies = 0;        ///< The axes of x that the blob has too.
    Dims sizes = {};           ///< Unknown in a trial.
    bool is_reshaped = false;  ///< It has all of x's elements, but through a Reshape.
  };

  /// A trial has a `guess` for the exponent of a root that is still to be loaded.
  Evaluator(const Graph& graph, const Dims& sizes, std::optional<double> guess = std::nullopt)
      : graph_(graph), algebra_(sizes), guess_(guess) {}

  /// This blob is x.
  void enter(int blob);

  /// Gives the node's tops their values. False if it cannot, or if a bottom has none.
  bool run(const Node& node);

  const Algebra& algebra() const { return algebra_; }
  const Value& value(int blob) const { return values_.at(blob); }
  std::optional<Form> form(int blob) const;

  bool has_guessed_root() const { return has_guessed_root_; }

 private:
  std::optional<Value> result_of(const Node& node);
  std::optional<Value> binary(const Node& node);
  std::optional<Value> reduce(const Node& node, const Value& operand);
  std::optional<Value> constant(int blob, const Value& partner, bool is_exponent);
  Formula combine(BinaryOp op, const Polynomial& first, const Polynomial& second);
  Formula unary(const Node& node, const Polynomial& operand);
  Formula at_least(const Polynomial& operand, double floor);

  /// The axes of x that each axis of a blob holds, where a Reshape may have joined some. Those of size 1 are
  /// left out. Absent if it has cut one.
  using Grouping = std::array<AxisSet, 4>;
  std::optional<Grouping> grouping(const Dims& sizes, AxisSet varies) const;

  /// Whether a BinaryOp pairs those elements that belong to the same element of x.
  bool meet(const Value& first, const Value& second, const Dims& result) const;

  /// Whether, in a blob of these sizes, each axis of x is in its own place.
  bool is_aligned(const Dims& sizes, AxisSet varies) const {
    return guess_ || sizes == sizes_along(algebra_.sizes(), varies);
  }

  const Graph& graph_;
  Algebra algebra_;
  std::optional<double> guess_;
  std::unordered_map<int, Value> values_;
  bool exact_ = true;
  bool has_guessed_root_ = false;
};

}  // namespace vknorm::plugin
