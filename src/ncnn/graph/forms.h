// Which polynomials are norms.
#pragma once

#include "ncnn/graph/algebra.h"
#include "ncnn/graph/norms.h"

namespace vknorm::plugin {

/// A norm, with its weight and bias as atoms, or -1.
struct Form {
  Norm norm;
  int weight = -1;
  int bias = -1;
};

/// Without `exact`, the factors are not to be trusted, and only which terms there are counts.
std::optional<Form> norm_form(const Algebra& algebra, const Polynomial& polynomial, bool exact);

/// Whether it is a multiple of a variance or of a sum of squares, and so never negative.
bool is_spread(const Algebra& algebra, const Polynomial& polynomial, bool exact);

/// Whether x is divided by something that sums it, as in every norm.
bool resembles_norm(const Algebra& algebra, const Polynomial& polynomial);

}  // namespace vknorm::plugin
