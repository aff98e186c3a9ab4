// Polynomials in a blob x, its sums over some axes, and the few functions that are not polynomial. Layers
// that compute the same thing in another order, or with other operations, mostly come to the same one.
#pragma once

#include <cmath>

#include "ncnn/graph/meanings.h"

namespace vknorm::plugin {

/// A norm needs no more. A formula that does is given up.
constexpr size_t kMaxAtoms = 12;
constexpr size_t kMaxTerms = 6;

/// The exponent of each atom.
using Powers = std::array<float, kMaxAtoms>;

struct Term {
  double factor;
  Powers powers = {};

  bool operator==(const Term& other) const = default;
};

/// In the order of their powers, with like terms merged and none that is zero.
using Polynomial = std::vector<Term>;

/// Absent where it would be too large, or is not certain.
using Formula = std::optional<Polynomial>;

struct Atom {
  enum Kind {
    subject,      ///< x, which is atom 0.
    constant,     ///< The blob `blob`, whose axes meet those of x as `sizes` says.
    sum,          ///< Of `of`, which is one term with the factor 1, over `axes`.
    group,        ///< `of` as a whole, to take a root or the reciprocal of it.
    floored,      ///< The larger of `of` and `floor`.
    absolute,     ///< Of `of`.
    exponential,  ///< e to the power of `of`.
    peak,         ///< The largest value of `of` along `axes`.
  };

  Kind kind;
  AxisSet varies;  ///< The axes of x along which it changes.
  Polynomial of = {};
  AxisSet axes = 0;
  double floor = 0;
  int blob = -1;
  Dims sizes = {};

  bool operator==(const Atom& other) const = default;
};

/// Equal to the seven digits that a .param file may have.
inline bool nearly_equal(double first, double second) {
  return std::abs(first - second) <= 1e-6 * std::abs(second);
}

/// The only atom in `powers`, or -1.
inline int sole_atom(const Powers& powers) {
  const auto is_present = [](float exponent) { return exponent != 0; };
  if (std::ranges::count_if(powers, is_present) != 1) return -1;
  return static_cast<int>(std::ranges::find_if(powers, is_present) - powers.begin());
}

/// The atoms of one x, and the arithmetic on them.
class Algebra {
 public:
  explicit Algebra(const Dims& sizes) : sizes_(sizes), atoms_{{Atom::subject, all_axes(sizes.rank())}} {}

  const Dims& sizes() const { return sizes_; }
  const Atom& operator[](int index) const { return atoms_[static_cast<size_t>(index)]; }

  /// The number of elements along these axes.
  double count(AxisSet axes) const { return static_cast<double>(element_count(sizes_along(sizes_, axes))); }

  static Polynomial x() { return {{1, {1}}}; }
  static Polynomial number(double value) { return value == 0 ? Polynomial() : Polynomial{{value}}; }
  static std::optional<double> number_in(const Polynomial& polynomial) {
    if (polynomial.empty()) return 0;
    if (polynomial.size() == 1 && polynomial[0].powers == Powers{}) return polynomial[0].factor;
    return std::nullopt;
  }

  static Formula add(const Formula& first, const Formula& second) {
    if (!first || !second) return std::nullopt;
    Polynomial terms = *first;
    terms.insert(terms.end(), second->begin(), second->end());
    return collected(std::move(terms));
  }

  Formula multiply(const Formula& first, const Formula& second) {
    if (!first || !second) return std::nullopt;
    return first == second ? power(first, 2) : product(*first, *second);
  }

  Formula power(const Formula& base, double exponent) {
    if (!base || exponent == 1) return base;
    if (base->empty() || exponent == 0) return std::nullopt;
    if (exponent == 2) {
      const int index = base->size() == 1 ? sole_atom(base->front().powers) : -1;
      if (index < 0 || (*this)[index].kind != Atom::absolute || base->front().powers[index] != 1)
        return product(*base, *base);
      const Formula square = product((*this)[index].of, (*this)[index].of);
      return square ? product(*square, number(base->front().factor * base->front().factor)) : std::nullopt;
    }
    Formula result = base->size() == 1 ? base : atom({Atom::group, varies(*base), *base});
    if (!result) return std::nullopt;
    Term& term = result->front();
    term.factor = std::pow(term.factor, exponent);
    for (float& own : term.powers) {
      // The root of a square has lost its sign.
      if (exponent != std::trunc(exponent) && own != 0 && std::fmod(own, 2.0F) == 0) return std::nullopt;
      own *= static_cast<float>(exponent);
      if (!std::isfinite(own)) return std::nullopt;
    }
    return collected(*std::move(result));
  }

  /// Whatever is the same along the axes moves out of the sum.
  Formula sum(const Formula& summand, AxisSet axes) {
    if (!summand) return std::nullopt;
    Formula total = Polynomial();
    for (Term outside : *summand) {
      Term inside = {1};
      for (size_t index = 0; index < atoms_.size(); ++index) {
        if ((atoms_[index].varies & axes) != 0) std::swap(inside.powers[index], outside.powers[index]);
      }
      const AxisSet along = varies({inside}) & axes;
      outside.factor *= count(axes & ~along);
      Atom summed = {Atom::sum, varies({inside}) & ~axes, {inside}, along};
      if (const int index = sole_atom(inside.powers);
          index >= 0 && (*this)[index].kind == Atom::sum && inside.powers[index] == 1) {
        summed.of = (*this)[index].of;
        summed.axes |= (*this)[index].axes;
      }
      const Formula factor = along == 0 ? number(1) : atom(summed);
      total = add(total, factor ? product({outside}, *factor) : std::nullopt);
    }
    return total;
  }

  /// For Atom::absolute and Atom::exponential.
  Formula function(Atom::Kind kind, const Polynomial& argument) {
    return atom({kind, varies(argument), argument});
  }
  Formula peak(const Polynomial& value, AxisSet axes) {
    return atom({Atom::peak, varies(value) & ~axes, value, axes});
  }
  Formula atom(const Atom& atom) {
    const auto index = static_cast<size_t>(std::ranges::find(atoms_, atom) - atoms_.begin());
    if (index == kMaxAtoms) return std::nullopt;
    if (index == atoms_.size()) atoms_.push_back(atom);
    Term term = {1};
    term.powers[index] = 1;
    return Polynomial{term};
  }

  /// The axes of x along which it changes.
  AxisSet varies(const Polynomial& polynomial) const {
    AxisSet axes = 0;
    for (const Term& term : polynomial) {
      for (size_t index = 0; index < atoms_.size(); ++index) {
        if (term.powers[index] != 0) axes |= atoms_[index].varies;
      }
    }
    return axes;
  }

 private:
  /// Sorts the terms, and merges like ones.
  static Formula collected(Polynomial terms) {
    std::ranges::sort(terms, {}, &Term::powers);
    Polynomial result;
    for (const Term& term : terms) {
      if (!std::isfinite(term.factor)) return std::nullopt;
      if (result.empty() || result.back().powers != term.powers) {
        result.push_back(term);
      } else if (nearly_equal(result.back().factor, -term.factor)) {
        result.pop_back();
      } else {
        result.back().factor += term.factor;
      }
    }
    return result.size() <= kMaxTerms ? Formula(std::move(result)) : std::nullopt;
  }

  static Formula product(const Polynomial& first, const Polynomial& second) {
    Polynomial terms;
    for (const Term& left : first) {
      for (Term term : second) {
        term.factor *= left.factor;
        std::ranges::transform(term.powers, left.powers, term.powers.begin(), std::plus());
        terms.push_back(term);
      }
    }
    return collected(std::move(terms));
  }

  Dims sizes_;
  std::vector<Atom> atoms_;
};

}  // namespace vknorm::plugin
