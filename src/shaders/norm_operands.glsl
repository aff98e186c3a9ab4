// The operands of a norm.

#define OPERAND source
#define OPERAND_INDEX kInput
#define OPERAND_READ readonly
#include "operand.glsl"

#define OPERAND result
#define OPERAND_INDEX kOutput
#include "operand.glsl"

#define OPERAND weight
#define OPERAND_INDEX kWeight
#define OPERAND_READ readonly restrict
#include "operand.glsl"

#define OPERAND bias
#define OPERAND_INDEX kBias
#define OPERAND_READ readonly restrict
#include "operand.glsl"

#define OPERAND residual
#define OPERAND_INDEX kResidual
#define OPERAND_READ readonly
#include "operand.glsl"

#define OPERAND sum
#define OPERAND_INDEX kSum
#include "operand.glsl"

#define OPERAND mod_scale
#define OPERAND_INDEX kModScale
#define OPERAND_READ readonly restrict
#include "operand.glsl"

#define OPERAND mod_shift
#define OPERAND_INDEX kModShift
#define OPERAND_READ readonly restrict
#include "operand.glsl"

#define OPERAND mean
#define OPERAND_INDEX kMean
#include "operand.glsl"

#define OPERAND rstd
#define OPERAND_INDEX kRstd
#include "operand.glsl"

void open_operands() {
  read_slots();
  source_open();
  if (result_present) result_open();
  if (weight_present) weight_open();
  if (bias_present) bias_open();
  if (residual_present) residual_open();
  if (sum_present) sum_open();
  if (mod_scale_present) mod_scale_open();
  if (mod_shift_present) mod_shift_open();
  if (mean_present) mean_open();
  if (rstd_present) rstd_open();
}
