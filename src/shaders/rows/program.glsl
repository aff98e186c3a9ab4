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

uint step_id(uint index) {
  return constants[kStepsId] + 2 * index;
}

uint step_slot(uint index) {
  return constant_byte(step_id(index), 1);
}

uint step_kind(uint index) {
  return constant_byte(step_id(index), 0);
}

vec4 step_argument(uint index, Site site) {
  vec4 constant = vec4(uintBitsToFloat(constants[step_id(index) + 1]));
  return step_slot(index) == kNoSlot ? constant : load(step_slot(index), site) + constant;
}

vec4 run_steps(uint first, uint count, vec4 value, vec4 reduced, Site site) {
  UNROLL for (uint index = first; index < first + count; ++index) {
    vec4 argument = step_kind(index) == kAddReducedStep ? reduced : step_argument(index, site);
    // A compiler may contract these two by itself, but need not.
    if (step_kind(index) == kMultiplyStep && index + 1 < first + count && step_kind(index + 1) == kAddStep) {
      vec4 addend = step_argument(++index, site);
      // What is reduced must have the same bits on every driver and in every pass.
      value =
          index < kStepsBefore ? exact_difference(value * argument, -addend) : fma(value, argument, addend);
    } else {
      value = apply_step(step_kind(index), value, argument);
    }
  }
  return value;
}

vec4 run_steps_before(vec4 value, Site site) {
  return run_steps(0, kStepsBefore, value, value, site);
}

vec4 run_steps_after(Summary summary, vec4 reduced, Site site) {
  return run_steps(kStepsBefore, kStepsAfter, apply_summary(summary, reduced), reduced, site);
}
