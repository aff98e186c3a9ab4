// The dense factor of a transform whose size is not a power of two: a +-1 matrix of order kOrder, applied
// along the kOrderBits bits of the tile index from kOrderShift up. Indices from kOrder on are padding.

layout(constant_id = kOrderId) const uint kOrder = 1;
layout(constant_id = kOrderShiftId) const uint kOrderShift = 0;
layout(constant_id = kOrderBitsId) const uint kOrderBits = 0;

// Whether each thread holds one quad of every block that the matrix mixes, and so can multiply by itself.
const bool kHoldsOrder = kQuads == kOrder;

// Bit i is set where row i is -1.
uint column(uint index) {
  return constants[constants[kOrderColumnsId] + index];
}

float add_or_subtract(float a, float b, uint signs, uint row) {
  return ((signs >> row) & 1) != 0 ? a - b : a + b;
}

// The sums are grouped by fours, each relative to the sign of its first term, so that most of them are
// shared between rows.
float product_row(float x[kMaxOrder], uint row) {
  float total = 0;
  UNROLL for (uint j = 0; j < kOrder; j += 4) {
    float low = add_or_subtract(x[j], x[j + 1], column(j) ^ column(j + 1), row);
    float high = add_or_subtract(x[j + 2], x[j + 3], column(j + 2) ^ column(j + 3), row);
    total =
        add_or_subtract(total, add_or_subtract(low, high, column(j) ^ column(j + 2), row), column(j), row);
  }
  return total;
}

// Multiplies one vector in shared memory by the matrix.
void multiply_vector(uint origin) {
  float x[kMaxOrder];
  UNROLL for (uint j = 0; j < kOrder; ++j) x[j] = shared_lane(origin ^ shared_place(j << kOrderShift));
  UNROLL for (uint row = 0; row < kOrder; ++row)
      set_shared_lane(origin ^ shared_place(row << kOrderShift), product_row(x, row));
}

// Does the stages that pair threads of different subgroups, by reading every partner's value from shared
// memory.
float across_subgroups(uint k) {
  uint thread = thread_index();
  float total = 0;
  UNROLL for (uint partner = 0; partner <= kQuadStages; partner += kSubgroupSize) {
    float term = shared_lane(k * kLocalSize + ((thread & ~kQuadStages) | partner));
    total = partner == 0 ? term : fma(term, (bitCount(thread & partner) & 1) != 0 ? -1.0 : 1.0, total);
  }
  return total;
}

// All threads must call it.
void finish_held_order(inout vec4 values[kQuads]) {
  UNROLL for (uint lane = 0; lane < 4; ++lane) {
    if (kQuadStages != 0) {
      if (lane > 0) barrier();
      UNROLL for (uint j = 0; j < kOrder; ++j)
          set_shared_lane(j * kLocalSize + thread_index(), values[j][lane]);
      barrier();
    }
    float x[kMaxOrder];
    UNROLL for (uint j = 0; j < kOrder; ++j) x[j] = kQuadStages != 0 ? across_subgroups(j) : values[j][lane];
    UNROLL for (uint row = 0; row < kOrder; ++row) values[row][lane] = product_row(x, row);
  }
}

// All threads must call it.
void multiply_in_shared_memory(inout vec4 values[kQuads], uint window) {
  uint origin = shared_place(thread_part(window));
  // Each turn does the first lane, and moves it to the back: unrolled, this would be a lot of code.
  ROLLED for (uint turn = 0; turn < 4; ++turn) {
    share_lane(values, window, 0);
    ROLLED for (uint vector = thread_index(); vector < (kExchangedLanes >> kOrderBits);
                vector += kLocalSize) {
      uint below = vector & ((1u << kOrderShift) - 1);
      multiply_vector(shared_place(below | ((vector - below) << kOrderBits)));
    }
    barrier();
    UNROLL for (uint k = 0; k < kQuads; ++k) {
      values[k] = vec4(values[k].yzw, shared_lane(origin ^ shared_place(quad_part(k, window))));
    }
  }
}
