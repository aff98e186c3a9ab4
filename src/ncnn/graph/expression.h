// Arithmetic that writes a program: `x * y + 1` adds the steps that compute it.
#pragma once

#include "program/program.h"

namespace vknorm::plugin {

/// What a step can take as its argument: an earlier value, an operand plus a number, or only a number.
struct Expression {
  Expression(float number = 0) : constant(number) {}  // NOLINT(google-explicit-constructor): as in `x + 1`.
  Expression(Steps& program, uint32_t earlier, uint32_t operand = shader::kNoSlot, float number = 0)
      : steps(&program), value(earlier), slot(operand), constant(number) {}

  bool is_number() const { return value == shader::kNoValue && slot == shader::kNoSlot; }
  bool is(float number) const { return is_number() && constant == number; }

  Steps* steps = nullptr;  ///< Null for a literal.
  uint32_t value = shader::kNoValue;
  uint32_t slot = shader::kNoSlot;
  float constant = 0;
};

/// Adds a step of this kind (shaders/steps/steps.h). At most one of the two expressions is a literal.
inline Expression step(uint32_t kind, Expression subject, const Expression& argument = {}) {
  Steps& steps = *(subject.steps != nullptr ? subject : argument).steps;
  if (subject.value == shader::kNoValue)
    subject.value = steps.add({shader::kArgumentStep, steps.last_value(), subject.slot, subject.constant});
  return {steps, steps.add({kind, subject.value, argument.slot, argument.constant, argument.value})};
}

/// Swapping the two can save the step that makes a value of the first.
inline Expression commutative_step(uint32_t kind, const Expression& first, const Expression& second) {
  const bool swaps = first.value == shader::kNoValue && !second.is_number();
  return swaps ? step(kind, second, first) : step(kind, first, second);
}

inline Expression operator+(Expression first, const Expression& second) {
  if (second.is(0)) return first;
  if (first.value != shader::kNoValue || first.constant != 0 || !second.is_number())
    return commutative_step(shader::kAddStep, first, second);
  first.constant = second.constant;
  return first;
}

inline Expression operator*(const Expression& first, const Expression& second) {
  return second.is(1) ? first : commutative_step(shader::kMultiplyStep, first, second);
}

inline Expression operator-(const Expression& first, const Expression& second) {
  return second.is_number() ? first + -second.constant : step(shader::kSubtractStep, first, second);
}

inline Expression operator/(const Expression& first, const Expression& second) {
  return second.is(1) ? first : step(shader::kDivideStep, first, second);
}

}  // namespace vknorm::plugin
