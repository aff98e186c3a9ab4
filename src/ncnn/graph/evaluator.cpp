#include "ncnn/graph/evaluator.h"

namespace vknorm::plugin {
namespace {

/// A trial's value for any other number that is still to be loaded.
constexpr double kGuessedNumber = 0.0137;

}  // namespace

void Evaluator::enter(int blob) {
  values_[blob] = {Algebra::x(), algebra_[0].varies, algebra_.sizes()};
}

bool Evaluator::run(const Node& node) {
  const std::optional<Value> result = result_of(node);
  for (size_t top = 0; result && top < node.layer->tops.size(); ++top)
    values_[node.layer->tops[top]] = *result;
  return result.has_value();
}

std::optional<Form> Evaluator::form(int blob) const {
  if (value(blob).is_reshaped || !is_aligned(value(blob).sizes, algebra_[0].varies)) return std::nullopt;
  return norm_form(algebra_, value(blob).formula, exact_);
}

std::optional<Evaluator::Grouping> Evaluator::grouping(const Dims& sizes, AxisSet varies) const {
  const Dims own = sizes_along(algebra_.sizes(), varies);
  Grouping groups = {};
  for (int axis = 0, next = 0; axis < sizes.rank(); ++axis) {
    int64_t joined = 1;
    for (; joined < sizes[axis] && next < own.rank(); joined *= own[next++])
      groups[axis] |= own[next] > 1 ? 1U << next : 0;
    if (joined != sizes[axis]) return std::nullopt;
  }
  return element_count(sizes) == element_count(own) ? std::optional(groups) : std::nullopt;
}

bool Evaluator::meet(const Value& first, const Value& second, const Dims& result) const {
  const std::optional<Grouping> both = grouping(result, first.varies | second.varies);
  const auto agrees = [&](const Value& value) {
    const Dims sizes = expanded(value.sizes, (&value == &first ? second : first).sizes);
    const std::optional<Grouping> own = grouping(sizes, value.varies);
    return own && std::ranges::equal(*own, *both,
                                     [](AxisSet part, AxisSet whole) { return part == 0 || part == whole; });
  };
  return both && agrees(first) && agrees(second);
}

std::optional<Evaluator::Value> Evaluator::result_of(const Node& node) {
  if (binary_op_of(node) != BinaryOp::other) return binary(node);
  if (node.type == kOpaque || node.layer->bottoms.size() != 1 || !values_.contains(node.bottom()))
    return std::nullopt;
  Value operand = value(node.bottom());
  if (node.type == type::Split || is_no_op(node)) return operand;
  if (node.type == type::Reduction) return reduce(node, operand);
  if (is_reshape(node)) {
    const Result<Dims> sizes = guess_ ? Dims() : reshaped(node, operand.sizes);
    if (!sizes.ok()) return std::nullopt;
    operand.sizes = *sizes;
    operand.is_reshaped = operand.varies == algebra_[0].varies;
    return operand;
  }
  const Formula formula = unary(node, operand.formula);
  return formula ? std::optional(Value{*formula, operand.varies, operand.sizes, operand.is_reshaped})
                 : std::nullopt;
}

Formula Evaluator::unary(const Node& node, const Polynomial& operand) {
  const Attributes& given = node.attributes;
  if (node.type == type::AbsVal) return algebra_.function(Atom::absolute, operand);
  if (is_exponential(node)) return algebra_.function(Atom::exponential, operand);
  if (node.type == type::ReLU && given.real(0) == 0) return at_least(operand, 0);
  if (node.type == type::Clip && given.real(1, kLargestFloat) >= kLargestFloat / 2)
    return at_least(operand, given.real(0, -kLargestFloat));
  if (node.type == type::Power) {
    const Formula scaled = algebra_.multiply(operand, Algebra::number(given.real(1, 1)));
    return algebra_.power(Algebra::add(scaled, Algebra::number(given.real(2))), given.real(0, 1));
  }
  enum { kAbs, kNegate, kSquare = 4, kRoot, kReciprocalRoot, kReciprocal = 15 };
  switch (node.type == type::UnaryOp ? given.whole(0) : -1) {
    case kAbs:
      return algebra_.function(Atom::absolute, operand);
    case kNegate:
      return algebra_.multiply(operand, Algebra::number(-1));
    case kSquare:
      return algebra_.power(operand, 2);
    case kRoot:
      return algebra_.power(operand, 0.5);
    case kReciprocalRoot:
      return algebra_.power(operand, -0.5);
    case kReciprocal:
      return algebra_.power(operand, -1);
    default:
      return std::nullopt;
  }
}

// A variance that is taken as a difference is often floored at 0, against its rounding errors.
Formula Evaluator::at_least(const Polynomial& operand, double floor) {
  return floor <= 0 && is_spread(algebra_, operand, exact_) ? operand : algebra_.floored(operand, floor);
}

std::optional<Evaluator::Value> Evaluator::reduce(const Node& node, const Value& operand) {
  const int rank = (guess_ ? algebra_.sizes() : operand.sizes).rank();
  const std::optional<AxisSet> named = reduced_axes(node, rank);
  if (!named) return std::nullopt;
  AxisSet axes = *named & operand.varies;
  if (!is_aligned(operand.sizes, operand.varies)) {
    const std::optional<Grouping> groups = grouping(operand.sizes, operand.varies);
    if (!groups) return std::nullopt;
    axes = 0;
    for (int axis = 0; axis < rank; ++axis) axes |= has_axis(*named, axis) ? (*groups)[axis] : 0;
  }
  // What such a Reshape usually joins is an image's height and width.
  if (guess_ && operand.is_reshaped) axes = operand.varies & ~1U;

  enum { kSum, kSumOfSquares = 2, kMean, kMax, kLength = 8 };
  const int op = node.attributes.whole(0);
  if (op != kSum && op != kSumOfSquares && op != kMean && op != kMax && op != kLength) return std::nullopt;
  // A sum's factor may be meant for the true count.
  exact_ &= !guess_ || op != kSum;
  Formula formula =
      op == kMax ? algebra_.peak(operand.formula, axes)
                 : algebra_.sum(algebra_.power(operand.formula, op == kSum || op == kMean ? 1 : 2), axes);
  if (op == kLength) formula = algebra_.power(formula, 0.5);
  const double factor = node.attributes.real(2, 1) / (op == kMean ? algebra_.count(axes) : 1);
  formula = algebra_.multiply(formula, Algebra::number(factor));
  if (!formula) return std::nullopt;
  return Value{*formula, operand.varies & ~axes, reduced_sizes(node, operand.sizes, *named)};
}

std::optional<Evaluator::Value> Evaluator::constant(int blob, const Value& partner, bool is_exponent) {
  if (!graph_.is_constant(blob)) return std::nullopt;
  const Dims sizes = expanded(graph_.edges[blob].sizes, partner.sizes);
  const AxisSet all = algebra_[0].varies;
  if (graph_.is_number(blob)) {
    double number = kGuessedNumber;
    if (!guess_) {
      number = graph_.weights_of(blob).host()[0][0];
    } else if (is_exponent) {
      // What has not been summed yet is squared.
      has_guessed_root_ |= partner.varies != all;
      number = partner.varies == all ? 2 : *guess_;
    } else {
      exact_ = false;
    }
    return Value{Algebra::number(number), 0, sizes};
  }
  AxisSet varies = guess_ ? all : 0;
  for (int axis = 0; axis < sizes.rank() && !guess_; ++axis) varies |= sizes[axis] > 1 ? 1U << axis : 0;
  const Formula formula =
      algebra_.atom({.kind = Atom::constant, .varies = varies, .blob = blob, .sizes = sizes});
  if (!formula || !is_aligned(sizes, varies)) return std::nullopt;
  return Value{*formula, varies, sizes};
}

std::optional<Evaluator::Value> Evaluator::binary(const Node& node) {
  const BinaryOp op = binary_op_of(node);
  const std::optional<float> scalar = scalar_of(node);
  const size_t known = scalar || values_.contains(node.bottom()) ? 0 : 1;
  if (!values_.contains(node.bottom(known))) return std::nullopt;
  const Value& own = value(node.bottom(known));
  std::optional<Value> other;
  if (scalar) {
    other = {Algebra::number(*scalar), 0, {1}};
  } else if (const int blob = node.bottom(1 - known); values_.contains(blob)) {
    other = value(blob);
  } else {
    other = constant(blob, own, op == BinaryOp::power || op == BinaryOp::raise_to);
  }
  if (!other) return std::nullopt;

  const Result<Dims> sizes = guess_ ? Dims() : broadcast(node, own.sizes, other->sizes);
  if (!sizes.ok() || (!guess_ && !meet(own, *other, *sizes))) return std::nullopt;
  const Formula formula =
      known == 0 ? combine(op, own.formula, other->formula) : combine(op, other->formula, own.formula);
  return formula ? std::optional(Value{*formula, own.varies | other->varies, *sizes,
                                       own.is_reshaped || other->is_reshaped})
                 : std::nullopt;
}

Formula Evaluator::combine(BinaryOp op, const Polynomial& first, const Polynomial& second) {
  const std::optional<double> number = Algebra::number_in(second);
  switch (op) {
    case BinaryOp::add:
      return Algebra::add(first, second);
    case BinaryOp::subtract:
      return Algebra::add(first, algebra_.multiply(second, Algebra::number(-1)));
    case BinaryOp::multiply:
      return algebra_.multiply(first, second);
    case BinaryOp::divide:
      return algebra_.multiply(first, algebra_.power(second, -1));
    case BinaryOp::power:
      return number ? algebra_.power(first, *number) : std::nullopt;
    case BinaryOp::max:
      if (number) return at_least(first, *number);
      return Algebra::number_in(first) ? combine(op, second, first) : std::nullopt;
    case BinaryOp::min:  // Converters spell a floor as a clip whose ceiling is the largest float.
      return number >= kLargestFloat / 2 ? Formula(first) : std::nullopt;
    case BinaryOp::subtract_from:
      return combine(BinaryOp::subtract, second, first);
    case BinaryOp::divide_into:
      return combine(BinaryOp::divide, second, first);
    case BinaryOp::raise_to:
      return combine(BinaryOp::power, second, first);
    default:
      return std::nullopt;
  }
}

}  // namespace vknorm::plugin
