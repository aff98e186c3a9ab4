// Which polynomials are norms. A LayerNorm, with n for the length of a row, comes out as two terms:
//
//     x * g^-0.5 - sum(x) / n * g^-0.5        where the atom g stands for sum(x^2) / n - sum(x)^2 / n^2 + eps
#pragma once

#include <bit>

#include "ncnn/graph/algebra.h"
#include "ncnn/graph/norms.h"

namespace vknorm::plugin {

/// A norm, with its weight and bias as atoms, or -1.
struct Form {
  Norm norm;
  int weight = -1;
  int bias = -1;
};

/// factor * the sum over `axes` of the squares of x, or of its distances from its mean.
struct Spread {
  AxisSet axes;
  double factor;
  bool centred;
};

/// The root of a spread, with an eps.
struct Divisor {
  Spread spread;
  EpsMode mode;
  double eps;
};

/// Splits a term into two whose product it is. The second has the atoms with negative exponents.
inline std::pair<Term, Term> as_fraction(Term term) {
  Term reciprocal = {1};
  for (size_t index = 0; index < kMaxAtoms; ++index) {
    if (term.powers[index] < 0) std::swap(term.powers[index], reciprocal.powers[index]);
  }
  return {term, reciprocal};
}

class FormReader {
 public:
  /// Without `knows_factors`, only which terms there are counts, and not what they are multiplied by.
  FormReader(const Algebra& algebra, bool knows_factors) : algebra_(algebra), knows_factors_(knows_factors) {}

  /// The norm that the terms add up to, if they do.
  std::optional<Form> read(Polynomial terms) const {
    if (const std::optional<Norm> norm = softmax(terms)) return Form{*norm};
    Form form;
    for (auto term = terms.begin(); term != terms.end(); ++term) {
      if (!is_sole(*term, Atom::constant, 1) || !agree(term->factor, 1)) continue;
      form.bias = sole_atom(term->powers);
      terms.erase(term);
      break;
    }
    // The term with x comes last. It is x times the weight and the statistics, which every term shares.
    if (terms.empty() || terms.size() > 2 || terms.back().powers[0] != 1) return std::nullopt;
    Term shared = terms.back();
    shared.powers[0] = 0;
    for (int index = 0; index < std::ssize(shared.powers) && form.weight < 0; ++index) {
      if (shared.powers[index] == 1 && algebra_[index].kind == Atom::constant)
        shared.powers[form.weight = index] = 0;
    }
    const bool adds_x =
        terms.size() == 2 && terms[0].powers == Algebra::x()[0].powers && agree(terms[0].factor, 1);
    const std::optional<Norm> norm = adds_x ? response_norm(shared) : divided(terms, shared);
    if (!norm || !std::isfinite(static_cast<float>(norm->gain))) return std::nullopt;
    form.norm = *norm;
    if (nearly_equal(form.norm.gain, 1)) form.norm.gain = 1;
    return form;
  }

  /// If the terms are a multiple of a variance or of a sum of squares, which is never negative.
  std::optional<Spread> spread(const Polynomial& terms) const {
    const auto squares = std::ranges::find_if(terms, [&](const Term& term) { return sums_x(term, 2, 1); });
    if (squares == terms.end() || terms.size() > 2 || squares->factor <= 0) return std::nullopt;
    const Spread found = {axes_of(*squares), squares->factor, terms.size() == 2};
    if (!found.centred) return found;
    const Term& mean = terms[squares == terms.begin() ? 1 : 0];
    const bool fits = sums_x(mean, 1, 2) && axes_of(mean) == found.axes &&
                      agree(mean.factor, -found.factor / algebra_.count(found.axes));
    return fits ? std::optional(found) : std::nullopt;
  }

 private:
  bool agree(double first, double second) const { return !knows_factors_ || nearly_equal(first, second); }

  bool is_sole(const Term& term, Atom::Kind kind, float exponent) const {
    const int index = sole_atom(term.powers);
    return index >= 0 && algebra_[index].kind == kind && term.powers[index] == exponent;
  }

  const Atom& atom_of(const Term& term) const { return algebra_[sole_atom(term.powers)]; }
  AxisSet axes_of(const Term& term) const { return atom_of(term).axes; }

  /// Whether it is a multiple of (the sum of x^inner)^outer.
  bool sums_x(const Term& term, float inner, float outer) const {
    return is_sole(term, Atom::sum, outer) && is_sole(atom_of(term).of[0], Atom::subject, inner);
  }

  /// The spread whose root this is.
  std::optional<Spread> under_root(const Polynomial& terms) const {
    if (terms.size() != 1 || terms[0].factor <= 0) return std::nullopt;
    std::optional<Spread> found;
    if (sums_x(terms[0], 2, 0.5F)) found = {axes_of(terms[0]), 1, false};
    if (is_sole(terms[0], Atom::group, 0.5F)) found = spread(atom_of(terms[0]).of);
    if (found) found->factor *= terms[0].factor * terms[0].factor;
    return found;
  }

  /// If the first term is a plain number, removes and returns it; else 0. Only negative exponents sort
  /// earlier.
  static double take_eps(Polynomial& terms) {
    if (terms.empty() || terms[0].powers != Powers{}) return 0;
    const double eps = terms[0].factor;
    terms.erase(terms.begin());
    return eps;
  }

  /// If `term` is a factor / a divisor, that divisor.
  std::optional<Divisor> divisor(const Term& term) const {
    if (sums_x(term, 2, -0.5F)) return Divisor{{axes_of(term), 1, false}, EpsMode::inside, 0};
    const int index = sole_atom(term.powers);
    if (index < 0 || (term.powers[index] != -0.5F && term.powers[index] != -1)) return std::nullopt;
    const Atom& atom = algebra_[index];
    const bool is_floor = atom.kind == Atom::floored;
    if (!is_floor && atom.kind != Atom::group) return std::nullopt;
    const bool is_inside = term.powers[index] == -0.5F;
    Polynomial terms = atom.of;
    const double eps = is_floor ? atom.floor : take_eps(terms);
    const std::optional<Spread> found = is_inside ? spread(terms) : under_root(terms);
    if (!found || eps < 0) return std::nullopt;
    if (is_floor) return Divisor{*found, EpsMode::floor, is_inside ? std::sqrt(eps) : eps};
    return Divisor{*found, is_inside ? EpsMode::inside : EpsMode::outside, eps};
  }

  /// The norm, if the terms are (x - mean) * `shared` or x * `shared`, and `shared` is a factor over a
  /// Divisor.
  std::optional<Norm> divided(const Polynomial& terms, const Term& shared) const {
    const std::optional<Divisor> found = divisor(shared);
    if (!found) return std::nullopt;
    const auto [axes, factor, centred] = found->spread;
    const double count = algebra_.count(axes);
    if (terms.size() == 2) {
      Term mean = terms[0];
      std::ranges::transform(mean.powers, terms[1].powers, mean.powers.begin(), std::minus());
      mean.powers[0] += 1;
      if (!centred || !sums_x(mean, 1, 1) || axes_of(mean) != axes ||
          !agree(mean.factor, -shared.factor / count))
        return std::nullopt;
    }

    Norm norm = {{.op = centred ? Op::layernorm : Op::rmsnorm, .eps_mode = found->mode}, axes};
    norm.operation.keep_mean = centred && terms.size() == 1;
    // The library divides the squares by their count. A chain's other factor under the root, `excess`,
    // becomes a gain.
    double excess = factor * count;
    if (!centred && nearly_equal(factor, 1) && !nearly_equal(shared.factor, std::sqrt(count))) {
      norm.operation.op = Op::l2norm;
      excess = 1;
    } else if (!nearly_equal(excess, 1) && nearly_equal(factor * (count - 1), 1)) {
      norm.operation.correction = 1;
      excess = 1;
    }
    if (nearly_equal(excess, 1)) excess = 1;
    norm.operation.eps =
        static_cast<float>(found->eps / (found->mode == EpsMode::inside ? excess : std::sqrt(excess)));
    norm.gain = shared.factor / std::sqrt(excess);
    prefer_channels(norm, algebra_.sizes().rank());
    return norm;
  }

  /// `shared` is g / (the mean of g + eps), where g is the root of a sum of squares.
  std::optional<Norm> response_norm(const Term& shared) const {
    const auto [length, reciprocal] = as_fraction(shared);
    const bool has_eps = is_sole(reciprocal, Atom::group, -1);
    if (!sums_x(length, 2, 0.5F) || (!has_eps && !is_sole(reciprocal, Atom::sum, -1))) return std::nullopt;
    Term divisor = reciprocal;
    divisor.powers[sole_atom(divisor.powers)] = 1;
    Polynomial terms = has_eps ? atom_of(divisor).of : Polynomial{divisor};
    const double eps = take_eps(terms);
    if (eps < 0 || terms.size() != 1 || terms[0].factor <= 0 || !is_sole(terms[0], Atom::sum, 1) ||
        atom_of(terms[0]).of[0].powers != length.powers)
      return std::nullopt;
    const AxisSet channels = axes_of(terms[0]);
    const double excess = terms[0].factor * algebra_.count(channels);
    return Norm{{.op = Op::grn, .eps = static_cast<float>(eps / excess)},
                axes_of(length),
                channels,
                shared.factor / excess};
  }

  /// exp(x + c) / the sum of that along one axis, where c, such as minus the peak, is the same along the
  /// axis.
  std::optional<Norm> softmax(const Polynomial& terms) const {
    if (terms.size() != 1) return std::nullopt;
    const auto [above, below] = as_fraction(terms[0]);
    if (!is_sole(above, Atom::exponential, 1) || !is_sole(below, Atom::sum, -1) ||
        atom_of(below).of[0].powers != above.powers || !std::has_single_bit(axes_of(below)))
      return std::nullopt;
    Polynomial exponent = atom_of(above).of;
    const AxisSet axis = axes_of(below);
    std::erase_if(exponent, [&](const Term& term) { return (algebra_.varies({term}) & axis) == 0; });
    if (exponent != Algebra::x()) return std::nullopt;
    return Norm{.operation = {.op = Op::softmax}, .reduced = axis, .gain = above.factor};
  }

  const Algebra& algebra_;
  bool knows_factors_;
};

}  // namespace vknorm::plugin
