#include "ncnn/graph/algebra.h"

#include <cmath>

namespace vknorm::plugin {
namespace {

constexpr size_t kMaxTerms = 6;

Formula collected(Polynomial terms) {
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

Formula product(const Polynomial& first, const Polynomial& second) {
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

}  // namespace

bool nearly_equal(double first, double second) {
  return std::abs(first - second) <= 1e-6 * std::abs(second);
}

int sole_atom(const Powers& powers) {
  const auto is_present = [](float exponent) { return exponent != 0; };
  if (std::ranges::count_if(powers, is_present) != 1) return -1;
  return static_cast<int>(std::ranges::find_if(powers, is_present) - powers.begin());
}

std::optional<double> Algebra::number_in(const Polynomial& polynomial) {
  if (polynomial.empty()) return 0;
  if (polynomial.size() == 1 && polynomial[0].powers == Powers{}) return polynomial[0].factor;
  return std::nullopt;
}

Formula Algebra::add(const Formula& first, const Formula& second) {
  if (!first || !second) return std::nullopt;
  Polynomial terms = *first;
  terms.insert(terms.end(), second->begin(), second->end());
  return collected(std::move(terms));
}

Formula Algebra::multiply(const Formula& first, const Formula& second) {
  if (!first || !second) return std::nullopt;
  return first == second ? power(first, 2) : product(*first, *second);
}

Formula Algebra::power(const Formula& base, double exponent) {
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

// Whatever is the same along the axes moves out of the sum.
Formula Algebra::sum(const Formula& summand, AxisSet axes) {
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

Formula Algebra::floored(const Formula& value, double floor) {
  if (!value) return std::nullopt;
  return atom({.kind = Atom::floored, .varies = varies(*value), .of = *value, .floor = floor});
}

Formula Algebra::atom(const Atom& atom) {
  const auto index = static_cast<size_t>(std::ranges::find(atoms_, atom) - atoms_.begin());
  if (index == kMaxAtoms) return std::nullopt;
  if (index == atoms_.size()) atoms_.push_back(atom);
  Term term = {1};
  term.powers[index] = 1;
  return Polynomial{term};
}

AxisSet Algebra::varies(const Polynomial& polynomial) const {
  AxisSet axes = 0;
  for (const Term& term : polynomial) {
    for (size_t index = 0; index < atoms_.size(); ++index) {
      if (term.powers[index] != 0) axes |= atoms_[index].varies;
    }
  }
  return axes;
}

}  // namespace vknorm::plugin
