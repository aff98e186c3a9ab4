// A row that is twice a workgroup's tile. With a and b for its halves, its transform is that of a + b
// followed by that of a - b. So it is read twice, and needs neither scratch nor a second dispatch.

// Quads that are loaded together, beside all those that are held.
const uint kBatch = kQuads > 8 || kHasSigns ? 1 : 2;

// The lower half's quad plus `sign` times the upper half's.
vec4 joined_halves(const Site lower, const float sign) {
  Site upper = lower;
  upper.ahead += 1u << kRowBits;
  return signed_input(fetch(kInput, lower), lower) + sign * signed_input(fetch(kInput, upper), upper);
}

// Loads a batch of quads for the next lap, and stores the results that those registers held. The butterflies
// leave each quad with the thread that loaded it, so in place a thread overwrites only what it has just read.
void turn_over(inout vec4 values[kQuads], const uint first, const uint first_row, const uint lap) {
  vec4 next[kBatch];
  UNROLL for (uint k = 0; k < kBatch; ++k) next[k] = vec4(0);
  if (lap < 2) {
    UNROLL for (uint k = 0; k < kBatch; ++k) {
      next[k] = joined_halves(site_of(first_row, window_after(0), first + k), lap == 0 ? 1 : -1);
    }
  }
  if (lap > 0) {
    UNROLL for (uint k = 0; k < kBatch; ++k) {
      Site site = site_of(first_row, window_after(0), first + k);
      site.position += (lap - 1) << kRowBits;
      store_result(site, values, first + k);
    }
  }
  UNROLL for (uint k = 0; k < kBatch; ++k) values[first + k] = next[k];
}

void transform_halves(const uint first_row) {
  vec4 values[kQuads];
  values[0] = vec4(0);
  ROLLED for (uint lap = 0; lap < 3; ++lap) {
    if (lap > 0) run_butterflies(values);
    // Without this, a compiler would keep addresses, and even the input, in registers from lap to lap.
    uint row = first_row + opaque_zero(floatBitsToUint(values[0].w));
    UNROLL for (uint first = 0; first < kQuads; first += kBatch) turn_over(values, first, row, lap);
  }
}
