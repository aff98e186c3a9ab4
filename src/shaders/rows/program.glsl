// The steps of the row program, and the slots that receive its further results.

layout(constant_id = kStepsBeforeId) const uint kStepsBefore = 0;
layout(constant_id = kStepsAfterId) const uint kStepsAfter = 0;

uint sum_slot() {
  return constant_byte(kResultSlotsId, 0);
}

uint statistic_slot(uint which) {
  return constant_byte(kResultSlotsId, 1 + which);
}

uint scales_slot() {
  return constant_byte(kResultSlotsId, 3);
}

// A step is two constants: a byte each for its kind, slot, value and other value, and then a float.
uint step_id(uint index) {
  return constants[kStepsId] + 2 * index;
}

uint step_slot(uint index) {
  return constant_byte(step_id(index), 1);
}

uint step_kind(uint index) {
  return constant_byte(step_id(index), 0);
}

// The number of the value that the step works on.
uint step_value(uint index) {
  return constant_byte(step_id(index), 2);
}

// The number of the value that is its argument, or kNoValue.
uint step_other(uint index) {
  return constant_byte(step_id(index), 3);
}

// The step's argument, unless that is an earlier value: its operand, if it has one, plus its constant.
vec4 step_operand(uint index, Site site) {
  vec4 constant = vec4(uintBitsToFloat(constants[step_id(index) + 1]));
  return step_slot(index) == kNoSlot ? constant : load(step_slot(index), site) + constant;
}

// The value that goes into the reduction.
const uint kReducedValue = kStepsBefore == 0 ? kInputValue : kFirstStepValue + kStepsBefore - 1;
const uint kValueCount = kFirstStepValue + kStepsBefore + kStepsAfter;

// Whether the step adds something else to the product that the step before it made.
bool adds_to_product(uint index) {
  uint product = kFirstStepValue + index - 1;
  return step_kind(index - 1) == kMultiplyStep && step_kind(index) == kAddStep &&
         step_value(index) == product;
}

// Runs the steps from `first` to before `end`, given two earlier values, and returns the last value.
vec4 run_steps(uint first, uint end, uint start_number, vec4 start, vec4 reduced, Site site) {
  vec4 values[kValueCount];
  values[kReducedValue] = reduced;
  values[start_number] = start;
  vec4 result = start;
  vec4 value = start;
  vec4 factor = start;
  UNROLL for (uint index = first; index < end; ++index) {
    vec4 argument = step_other(index) == kNoValue ? step_operand(index, site) : values[step_other(index)];
    // A compiler may contract a product and a sum by itself, but need not.
    if (index > first && adds_to_product(index)) {
      // What is reduced must have the same bits on every driver and in every pass.
      result = index < kStepsBefore ? exact_difference(result, -argument) : fma(value, factor, argument);
    } else {
      value = values[step_value(index)];
      factor = argument;
      result = apply_step(step_kind(index), value, argument);
    }
    values[kFirstStepValue + index] = result;
  }
  return result;
}

vec4 run_steps_before(vec4 value, Site site) {
  // Regrouped as x + (r - shift), a residual sum would not be the one that the statistics are of.
  return kept_apart(run_steps(0, kStepsBefore, kInputValue, value, value, site));
}

vec4 run_steps_after(Summary summary, vec4 reduced, Site site) {
  vec4 normalized = apply_summary(summary, reduced);
  return run_steps(kStepsBefore, kStepsBefore + kStepsAfter, kNormalizedValue, normalized, reduced, site);
}
