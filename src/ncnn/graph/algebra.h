// Polynomials in a blob x, its sums over some axes, and the few functions that are not polynomial. Layers
// that compute the same thing in another order, or with other operations, mostly come to the same one.
#pragma once

#include "ncnn/graph/meanings.h"

namespace vknorm::plugin {

constexpr size_t kMaxAtoms = 12;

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
bool nearly_equal(double first, double second);

/// The only atom in `powers`, or -1.
int sole_atom(const Powers& powers);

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
  static std::optional<double> number_in(const Polynomial& polynomial);

  static Formula add(const Formula& first, const Formula& second);
  Formula multiply(const Formula& first, const Formula& second);
  Formula power(const Formula& base, double exponent);
  Formula sum(const Formula& summand, AxisSet axes);
  Formula floored(const Formula& value, double floor);

  /// For Atom::absolute and Atom::exponential.
  Formula function(Atom::Kind kind, const Polynomial& argument) {
    return atom({kind, varies(argument), argument});
  }
  Formula peak(const Polynomial& value, AxisSet axes) {
    return atom({Atom::peak, varies(value) & ~axes, value, axes});
  }
  Formula atom(const Atom& atom);

  /// The axes of x along which it changes.
  AxisSet varies(const Polynomial& polynomial) const;

 private:
  Dims sizes_;
  std::vector<Atom> atoms_;
};

}  // namespace vknorm::plugin
