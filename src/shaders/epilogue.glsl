// From a held tile and its group's moments to the stored results, with all that is fused in between.

layout(constant_id = kActivationId) const uint kActivation = 0;
layout(constant_id = kWeightOffsetId) const float kWeightOffset = 0;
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

struct Affine {
  vec4 weight;
  vec4 bias;
};

Affine early_affine[kEntries];

Affine load_affine(uint k, Site site) {
  Affine affine = Affine(vec4(1), vec4(0));
  if (weight_present) affine.weight = weight_load(k, site);
  if (bias_present) affine.bias = bias_load(k, site);
  if (kWeightOffset != 0) affine.weight += kWeightOffset;
  return affine;
}

// Hides the weights' latency behind the reduction, at the price of registers.
void load_weights_early() {
  UNROLL for (uint k = 0; k < kEntries; ++k) {
    bool real;
    early_affine[k] = load_affine(k, entry_site(k, real));
  }
}

void store_statistics(Moments moments, vec4 rstd) {
  UNROLL for (uint lane = 0; lane < kRowsPerItem; ++lane) {
    uint row = tile.row + lane;
    Site site = Site(tile.outer + uvec4(lane, 0, 0, 0), 0, true);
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

// `wanted` is false for a team without an item, which stays for the barriers of a rotation.
void normalize_tile(Moments moments, bool wanted) {
  vec4 rstd = inversesqrt(moments.variance + p.factor);
  uint zero = opaque_zero(rstd.x);
  bool real;
  UNROLL for (uint k = 0; k < kEntries; ++k) {
    Site site = entry_site(k, real);
    vec4 value = held_value(k, zero);
    Affine affine = HAS(kEarlyWeights) ? early_affine[k] : load_affine(k, site);
    if (sum_present) sum_store(k, site, value, wanted && real);
    if (HAS(kCentered)) {
      precise vec4 deviation = (value - moments.shift) - moments.correction;
      value = deviation;
    }
    value = bias_present ? fma(value * rstd, affine.weight, affine.bias) : value * rstd * affine.weight;
    if (mod_scale_present) value *= 1.0 + mod_scale_load(k, site);
    if (mod_shift_present) value += mod_shift_load(k, site);
    value = activate(value);
    if (kRotates) {
      values[k] = value * kRotationScale;
    } else {
      result_store(k, site, value, wanted && real);
    }
  }
  if (kRotates) {
    run_butterflies(thread);
    UNROLL for (uint k = 0; k < kQuads; ++k) {
      Site site = entry_site(k, real);
      result_store(k, site, values[k], wanted && real);
    }
  }
  if ((mean_present || rstd_present) && wanted && member == 0 && tile.index == 0) {
    store_statistics(moments, rstd);
  }
}
