// Mean and variance, of a tile from its elements or of a group from its partials.
//
// Both sums are taken at once, about a shift that starts at 0. That is accurate while the remaining mean
// is not large beside the spread. Where it is, the mean moves into the shift and the sums are taken again,
// from registers. The third round's shift is the float nearest to the mean, which settles any row, even a
// constant one.

// The squared mean may be this many variances before cancellation costs more than two bits.
const float kTolerableOffset = 2.0;

void sum_elements(vec4 shift, bool first_round) {
  uint zero = packing_zero(shift.x);
  vec4 total = vec4(0);
  vec4 squares = vec4(0);
  // Otherwise the compiler would put the touches off until the weights are needed.
  if (first_round && kPass == kWholePass) squares.x = after_touches(0);
  UNROLL for (uint k = 0; k < kEntries; ++k) {
    bool real;
    Site site = entry_site(k, real);
    precise vec4 deviation = held_value(k, zero) - shift;
    vec4 counted = real ? deviation : vec4(0);
    if (site.single) counted.yzw = vec3(0);
    total += counted;
    squares = fma(counted, counted, squares);
  }
  UNROLL for (uint row = 0; row < 4; ++row) sums[row] = vec2(total[row], squares[row]);
  if (kLanes != kAcross) sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Weighs as it goes, since the squares of a billion large values would overflow.
void sum_partials(vec4 shift) {
  float own_shift =
      share.lane < 2 ? (share.lane == 0 ? shift.x : shift.y) : (share.lane == 2 ? shift.z : shift.w);
  precise vec2 total = vec2(0);
  precise vec2 lost = vec2(0);  // Kahan's compensation: a thread may add thousands of terms
  ROLLED for (uint i = share.first; i < share.end; i += kShareStep) {
    uvec4 bits = first_partial;
    if (i != share.first) bits = read_partial(i);
    vec4 partial = uintBitsToFloat(bits);
    precise float deviation = (partial.x - own_shift) + partial.y;
    vec2 term = vec2(deviation, deviation * deviation + partial.z) * (partial.w * share.weight) - lost;
    vec2 next = total + term;
    lost = mix((next - total) - term, vec2(0), isinf(next));
    total = next;
  }
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sums[row] = row == share.lane ? total : vec2(0);
}

// Tells the compiler that lanes of one row are equal, so that it keeps one register for them.
vec4 by_row(vec4 value) {
  return kLanes == kAcross ? value : value.xxxx;
}

// Takes the sums about the shift, and tells which rows need a better one.
bvec4 take_round(bool of_partials, bool first, inout Moments moments) {
  float weight = of_partials ? 1.0 : 1.0 / float(max(tile_positions(), 1));
  if (of_partials) {
    sum_partials(moments.shift);
  } else {
    sum_elements(moments.shift, first);
  }
  sum_over_team();
  UNROLL for (uint lane = 0; lane < 4; ++lane) {
    vec2 means = sums[lane % kRowsPerItem] * weight;
    moments.correction[lane] = HAS(kCentered) ? means.x : 0;
    moments.variance[lane] = fma(-moments.correction[lane], moments.correction[lane], means.y);
  }
  return greaterThan(moments.correction * moments.correction, kTolerableOffset * moments.variance);
}

// All threads of the workgroup must call it together.
Moments find_moments(bool of_partials) {
  Moments moments;
  moments.shift = vec4(0);
  // The first round stands apart because it nearly always is the last, and subtracts nothing.
  bvec4 unsettled = take_round(of_partials, true, moments);
  if (HAS(kCentered) && another_round(any(unsettled), 1)) {
    ROLLED for (uint round = 2;; ++round) {
      // A settled row keeps its shift, and so its bits, whatever its neighbours need.
      moments.shift = by_row(mix(moments.shift, moments.shift + moments.correction, unsettled));
      if (kPass == kPartialPass) {
        // Rather than keep the tile in registers for this rare case, which would leave room for fewer tiles.
        tile.index += opaque_zero(floatBitsToUint(moments.shift.x));
        load_tile();
      }
      unsettled = take_round(of_partials, false, moments);
      if (round == kMaxRounds || !another_round(any(unsettled), round)) break;
    }
  }
  moments = Moments(by_row(moments.shift), by_row(moments.correction), by_row(moments.variance));
  // Not max(), which may drop a NaN.
  moments.variance = mix(moments.variance, vec4(0), lessThan(moments.variance, vec4(0)));
  return moments;
}
