// From a held tile and its group's moments to the stored results, with all that is fused in between.

layout(constant_id = kActivationId) const uint kActivation = 0;
layout(constant_id = kRotationScaleId) const float kRotationScale = 1;

const bool kRotates = (kLaneStages | kQuadStages | kShuffleStages) != 0;

vec4 times_sigmoid(vec4 value, vec4 argument) {
  // The bound keeps the divisor within the range where Vulkan's division is accurate.
  return value / (1.0 + exp(min(-argument, 80.0)));
}

// erfc by Abramowitz and Stegun 7.1.26, to within 1.5e-7.
vec4 gelu(vec4 value) {
  vec4 z = abs(value) * 0.70710678;
  vec4 t = 1.0 / (1.0 + 0.3275911 * z);
  vec4 series =
      t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  vec4 tail = 0.5 * series * exp(-z * z);
  return value * mix(1.0 - tail, tail, lessThan(value, vec4(0)));
}

vec4 activate(vec4 value) {
  if (kActivation == kSilu) return times_sigmoid(value, value);
  if (kActivation == kGelu) return gelu(value);
  // (1 + tanh(u)) / 2 is sigmoid(2 u), and the first constant is 2 sqrt(2 / pi).
  if (kActivation == kGeluTanh)
    return times_sigmoid(value, 1.5957691216 * value * (1.0 + 0.044715 * value * value));
  if (kActivation == kRelu) return mix(value, vec4(0), lessThan(value, vec4(0)));
  return value;
}

void store_statistics(Moments moments, vec4 rstd) {
  UNROLL for (uint lane = 0; lane < kRowsPerItem; ++lane) {
    uint row = tile.row + lane;
    Site site = Site(tile.outer + uvec4(lane, 0, 0, 0), 0, 0, true);
    bool wanted = true;
    if (HAS(kChannelRows)) {
      uint channel = row % p.channel_bound;
      site.outer = uvec4(channel / p.group_channels, row / p.channel_bound, 0, 0);
      wanted = channel % p.group_channels == 0;
    }
    if (mean_present) mean_store(0, site, vec4(moments.shift[lane] + moments.correction[lane]), wanted);
    if (rstd_present) rstd_store(0, site, vec4(rstd[lane]), wanted);
  }
}

// The quads are stored from wherever the last exchange left them.
void rotate_and_store(bool wanted) {
  run_butterflies(thread);
  uint window = window_after(kExchanges);
  uint first = tile.index * kTileUnits + (thread_part(thread, window) >> kPaired) % kTileUnits;
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    uint further = quad_part(k, window);
    Site site = Site(tile.outer, first * kUnitPositions, further * kQuadPositions, kLanes == kSingle);
    result_store(k, site, values[k], wanted && first + (further >> kPaired) < tile.body_units);
  }
}

// `wanted` is false for a team without an item, which stays for the barriers of a rotation or of staging.
void normalize_tile(Moments moments, bool wanted) {
  vec4 rstd = inversesqrt(moments.variance + p.factor);
  vec4 offset = -moments.correction * rstd;
  uint zero = packing_zero(rstd.x);
  bool real;
  UNROLL for (uint k = 0; k < kEntries; ++k) {
    Site site = entry_site(k, real);
    vec4 value = held_value(k, zero);
    Affine affine = load_affine(k, site);
    if (sum_present) sum_store(k, site, value, wanted && real);
    if (HAS(kCentered)) {
      // The correction is small beside the spread, so it can be scaled by itself. The shift cannot.
      precise vec4 deviation = value - moments.shift;
      value = fma(deviation, rstd, offset);
    } else {
      value *= rstd;
    }
    value = bias_present ? fma(value, affine.weight, affine.bias) : value * affine.weight;
    if (kPass == kSingleReadPass && k + 1 == kEntries) value.x = after_touches(value.x);
    if (mod_scale_present) value *= 1.0 + mod_scale_load(k, site);
    if (mod_shift_present) value += mod_shift_load(k, site);
    value = activate(value);
    if (kRotates || kStaged) {
      values[k] = kRotates ? value * kRotationScale : value;
    } else {
      result_store(k, site, value, wanted && real);
    }
  }
  if (kStaged) store_staged_tile();
  if (kRotates) rotate_and_store(wanted);
  if ((mean_present || rstd_present) && wanted && member == 0 && tile.index == 0) {
    store_statistics(moments, rstd);
  }
}
