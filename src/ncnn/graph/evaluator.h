// Runs layers on formulas instead of numbers. One blob is the unknown x, and each layer gives its top a
// polynomial in x and its sums (algebra.h). With n for the length of a row:
//
//     m = mean(x)        sum(x) / n
//     d = x - m          x - sum(x) / n
//     v = mean(d * d)    sum(x^2) / n - sum(x)^2 / n^2
//
// While the net loads, sizes and the values of MemoryData are unknown, so chains.cpp runs *trials* with
// made-up ones. A trial may mistake a chain for a norm. So before a call is written, the chain is evaluated
// again with the real sizes and values, and only that result counts.
#pragma once

#include "ncnn/graph/forms.h"

namespace vknorm::plugin {

class Evaluator {
 public:
  /// What is known of a blob.
  struct Symbol {
    Polynomial formula;
    AxisSet varies = 0;        ///< The axes of x that the blob has too. A mean over rows has lost the last.
    Dims sizes = {};           ///< Unknown in a trial.
    bool is_reshaped = false;  ///< It has an element for each of x's, but has been through a Reshape.
  };

  /// x has these sizes. For a trial, `assumed_root` is what to assume of a MemoryData that is the exponent of
  /// a sum: 0.5 or -0.5.
  Evaluator(const Graph& graph, const Dims& sizes, std::optional<double> assumed_root = std::nullopt)
      : graph_(graph),
        algebra_(sizes),
        is_trial_(assumed_root.has_value()),
        assumed_root_(assumed_root.value_or(0)) {}

  /// Says that this blob is x.
  void enter(int blob) { symbols_[blob] = {Algebra::x(), algebra_[0].varies, algebra_.sizes()}; }

  /// Gives the node's tops their symbols. False if a bottom has none, or if the algebra cannot express the
  /// layer.
  bool run(const Node& node) {
    const std::optional<Symbol> result = result_of(node);
    for (size_t top = 0; result && top < node.layer->tops.size(); ++top)
      symbols_[node.layer->tops[top]] = *result;
    return result.has_value();
  }

  /// The norm of x that the blob is, if it is one.
  std::optional<Form> form(int blob) const {
    if (symbol(blob).is_reshaped || !has_axes_of_x(symbol(blob).sizes, algebra_[0].varies))
      return std::nullopt;
    return FormReader(algebra_, knows_factors_).read(symbol(blob).formula);
  }

  const Algebra& algebra() const { return algebra_; }
  const Symbol& symbol(int blob) const { return symbols_.at(blob); }
  bool has_assumed_root() const { return has_assumed_root_; }

 private:
  /// For each axis of a blob, the axes of x that a Reshape has joined into it.
  using JoinedAxes = std::array<AxisSet, 4>;

  /// Whether a blob of these sizes has each of the axes in `varies` where x has it, and 1 for the others.
  bool has_axes_of_x(const Dims& sizes, AxisSet varies) const {
    return is_trial_ || sizes == sizes_along(algebra_.sizes(), varies);
  }

  /// If x is 8x3x5, a blob of 8x15 has {0} and {1, 2}. Axes of size 1 are left out. There is no answer for
  /// 4x30, which splits an axis of x.
  std::optional<JoinedAxes> joined_axes(const Dims& sizes, AxisSet varies) const {
    const Dims own = sizes_along(algebra_.sizes(), varies);
    JoinedAxes result = {};
    for (int axis = 0, next = 0; axis < sizes.rank(); ++axis) {
      int64_t joined = 1;
      for (; joined < sizes[axis] && next < own.rank(); joined *= own[next++])
        result[axis] |= own[next] > 1 ? 1U << next : 0;
      if (joined != sizes[axis]) return std::nullopt;
    }
    return element_count(sizes) == element_count(own) ? std::optional(result) : std::nullopt;
  }

  /// Whether ncnn's broadcasting pairs each element of `operand` with the elements of `other` that belong to
  /// the same part of x. It does not if the means of 8 columns are subtracted from 8 rows.
  bool broadcasts_like_x(const Symbol& operand, const Symbol& other, const Dims& result) const {
    const std::optional<JoinedAxes> both = joined_axes(result, operand.varies | other.varies);
    const std::optional<JoinedAxes> own = joined_axes(expanded(operand.sizes, other.sizes), operand.varies);
    return both && own && std::ranges::equal(*own, *both, [](AxisSet part, AxisSet all) {
             return part == 0 || part == all;
           });
  }

  std::optional<Symbol> result_of(const Node& node) {
    if (binary_op_of(node) != BinaryOp::other) return binary(node);
    if (node.type == kOpaque || node.layer->bottoms.size() != 1 || !symbols_.contains(node.bottom()))
      return std::nullopt;
    Symbol operand = symbol(node.bottom());
    if (node.type == type::Split || is_no_op(node)) return operand;
    if (node.type == type::Reduction) return reduce(node, operand);
    if (is_reshape(node)) {
      const Result<Dims> sizes = is_trial_ ? Dims() : reshaped(node, operand.sizes);
      if (!sizes.ok()) return std::nullopt;
      return Symbol{operand.formula, operand.varies, *sizes, operand.varies == algebra_[0].varies};
    }
    const Formula formula = unary(node, operand.formula);
    if (!formula) return std::nullopt;
    return Symbol{*formula, operand.varies, operand.sizes, operand.is_reshaped};
  }

  Formula unary(const Node& node, const Polynomial& operand) {
    const Attributes& given = node.attributes;
    enum { kAbs, kNegate, kSquare = 4, kRoot, kReciprocalRoot, kReciprocal = 15 };
    const int op = node.type == type::UnaryOp ? given.whole(0) : -1;
    if (op == kAbs || node.type == type::AbsVal) return algebra_.function(Atom::absolute, operand);
    if (op == kNegate) return algebra_.multiply(operand, Algebra::number(-1));
    if (op == kSquare || op == kRoot) return algebra_.power(operand, op == kSquare ? 2 : 0.5);
    if (op == kReciprocal || op == kReciprocalRoot)
      return algebra_.power(operand, op == kReciprocal ? -1 : -0.5);
    if (is_exponential(node)) return algebra_.function(Atom::exponential, operand);
    if (node.type == type::ReLU && given.real(0) == 0) return at_least(operand, 0);
    if (node.type == type::Clip && given.real(1, kLargestFloat) >= kLargestFloat / 2)
      return at_least(operand, given.real(0, -kLargestFloat));
    if (node.type != type::Power) return std::nullopt;
    const Formula scaled = algebra_.multiply(operand, Algebra::number(given.real(1, 1)));
    return algebra_.power(Algebra::add(scaled, Algebra::number(given.real(2))), given.real(0, 1));
  }

  /// max(operand, floor). Models put max(0) on a variance that they take as a difference, against rounding
  /// errors. That changes nothing in exact arithmetic, so it is dropped.
  Formula at_least(const Polynomial& operand, double floor) {
    if (floor <= 0 && FormReader(algebra_, knows_factors_).spread(operand)) return operand;
    return algebra_.atom(
        {.kind = Atom::floored, .varies = algebra_.varies(operand), .of = operand, .floor = floor});
  }

  std::optional<Symbol> reduce(const Node& node, const Symbol& operand) {
    const int rank = (is_trial_ ? algebra_.sizes() : operand.sizes).rank();
    const std::optional<AxisSet> named = reduced_axes(node, rank);
    if (!named) return std::nullopt;
    // The layer names axes of its blob, and the algebra needs those of x.
    AxisSet axes = *named & operand.varies;
    if (!has_axes_of_x(operand.sizes, operand.varies)) {
      const std::optional<JoinedAxes> joined = joined_axes(operand.sizes, operand.varies);
      if (!joined) return std::nullopt;
      axes = 0;
      for (int axis = 0; axis < rank; ++axis) axes |= has_axis(*named, axis) ? (*joined)[axis] : 0;
    }
    // A trial cannot tell what a Reshape has joined. It assumes the usual: all axes but the channels.
    if (is_trial_ && operand.is_reshaped) axes = operand.varies & ~1U;

    enum { kSum, kSumOfSquares = 2, kMean, kMax, kLength = 8 };
    const int op = node.attributes.whole(0);
    if (op != kSum && op != kSumOfSquares && op != kMean && op != kMax && op != kLength) return std::nullopt;
    // Models often divide a sum by their true row length. A trial's sizes are made up, so it cannot check
    // factors.
    knows_factors_ &= !is_trial_ || op != kSum;
    const Formula summand = algebra_.power(operand.formula, op == kSum || op == kMean ? 1 : 2);
    Formula formula = op == kMax ? algebra_.peak(operand.formula, axes) : algebra_.sum(summand, axes);
    if (op == kLength) formula = algebra_.power(formula, 0.5);
    const double factor = node.attributes.real(2, 1) / (op == kMean ? algebra_.count(axes) : 1);
    formula = algebra_.multiply(formula, Algebra::number(factor));
    if (!formula) return std::nullopt;
    return Symbol{*formula, operand.varies & ~axes, reduced_sizes(node, operand.sizes, *named)};
  }

  /// What a trial assumes of a MemoryData of one value, which a BinaryOp combines with `partner`.
  double assume_number(const Symbol& partner, BinaryOp op) {
    constexpr double kAnySmallNumber = 0.0137;
    const bool is_exponent = op == BinaryOp::power || op == BinaryOp::raise_to;
    const bool is_summed = partner.varies != algebra_[0].varies;
    knows_factors_ &= is_exponent;
    has_assumed_root_ |= is_exponent && is_summed;
    // A norm squares its values before it sums them, and takes a root afterwards.
    return is_exponent ? (is_summed ? assumed_root_ : 2) : kAnySmallNumber;
  }

  /// The symbol of a MemoryData: a number, or else an atom that may turn out to be the weight or the bias.
  std::optional<Symbol> constant(int blob, const Symbol& partner, BinaryOp op) {
    if (!graph_.is_constant(blob)) return std::nullopt;
    const Dims sizes = expanded(graph_.edges[blob].sizes, partner.sizes);
    if (graph_.is_number(blob))
      return Symbol{
          Algebra::number(is_trial_ ? assume_number(partner, op) : graph_.weights_of(blob).host()[0][0]), 0,
          sizes};
    AxisSet varies = is_trial_ ? algebra_[0].varies : 0;
    for (int axis = 0; axis < sizes.rank() && !is_trial_; ++axis) varies |= sizes[axis] > 1 ? 1U << axis : 0;
    const Formula formula =
        algebra_.atom({.kind = Atom::constant, .varies = varies, .blob = blob, .sizes = sizes});
    if (!formula || !has_axes_of_x(sizes, varies)) return std::nullopt;
    return Symbol{*formula, varies, sizes};
  }

  /// One operand comes from x. The other does too, or is the layer's scalar, or a MemoryData.
  std::optional<Symbol> binary(const Node& node) {
    const BinaryOp op = binary_op_of(node);
    const std::optional<float> scalar = scalar_of(node);
    const size_t from_x = scalar || symbols_.contains(node.bottom()) ? 0 : 1;
    if (!symbols_.contains(node.bottom(from_x))) return std::nullopt;
    const Symbol& own = symbol(node.bottom(from_x));
    std::optional<Symbol> other = Symbol{Algebra::number(scalar.value_or(0)), 0, {1}};
    if (const int blob = node.bottom(scalar ? 0 : 1 - from_x); !scalar)
      other = symbols_.contains(blob) ? symbol(blob) : constant(blob, own, op);
    if (!other) return std::nullopt;

    const Result<Dims> sizes = is_trial_ ? Dims() : broadcast(node, own.sizes, other->sizes);
    if (!is_trial_ &&
        !(sizes.ok() && broadcasts_like_x(own, *other, *sizes) && broadcasts_like_x(*other, own, *sizes)))
      return std::nullopt;
    const Formula formula =
        from_x == 0 ? combine(op, own.formula, other->formula) : combine(op, other->formula, own.formula);
    if (!formula) return std::nullopt;
    return Symbol{*formula, own.varies | other->varies, *sizes, own.is_reshaped || other->is_reshaped};
  }

  Formula combine(BinaryOp op, const Polynomial& first, const Polynomial& second) {
    const std::optional<double> number = Algebra::number_in(second);
    if (op == BinaryOp::add) return Algebra::add(first, second);
    if (op == BinaryOp::subtract) return Algebra::add(first, algebra_.multiply(second, Algebra::number(-1)));
    if (op == BinaryOp::multiply) return algebra_.multiply(first, second);
    if (op == BinaryOp::divide) return algebra_.multiply(first, algebra_.power(second, -1));
    if (op == BinaryOp::power) return number ? algebra_.power(first, *number) : std::nullopt;
    // Converters spell a floor as a clip whose ceiling is the largest float.
    if (op == BinaryOp::min) return number >= kLargestFloat / 2 ? Formula(first) : std::nullopt;
    if (op == BinaryOp::max && number) return at_least(first, *number);
    if (op == BinaryOp::max) return Algebra::number_in(first) ? combine(op, second, first) : std::nullopt;
    if (op == BinaryOp::subtract_from) return combine(BinaryOp::subtract, second, first);
    return combine(op == BinaryOp::divide_into ? BinaryOp::divide : BinaryOp::power, second, first);
  }

  const Graph& graph_;
  Algebra algebra_;
  bool is_trial_;
  double assumed_root_;
  std::map<int, Symbol> symbols_;  ///< By blob.
  /// False once a trial has invented a number that the terms' factors depend on.
  bool knows_factors_ = true;
  bool has_assumed_root_ = false;
};

}  // namespace vknorm::plugin
