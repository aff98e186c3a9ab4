// The dense factor of a transform whose size is not a power of two: a +-1 matrix of order kOrder, applied
// along the kOrderBits bits of the tile index from kOrderShift up. Indices from kOrder on are padding.

layout(constant_id = kOrderId) const uint kOrder = 1;
layout(constant_id = kOrderShiftId) const uint kOrderShift = 0;
layout(constant_id = kOrderBitsId) const uint kOrderBits = 0;

// Bit i is set where row i is -1.
uint column(uint index) {
  return constants[constants[kOrderColumnsId] + index];
}

float add_or_subtract(float a, float b, uint signs, uint row) {
  return ((signs >> row) & 1) != 0 ? a - b : a + b;
}

// Multiplies one vector in shared memory by the matrix. The sums are grouped by fours, each relative to
// the sign of its first term, so that most of them are shared between rows.
void multiply_vector(uint origin) {
  float x[kMaxOrder];
  UNROLL for (uint j = 0; j < kOrder; ++j) x[j] = shared_lane(origin ^ shared_place(j << kOrderShift));
  UNROLL for (uint row = 0; row < kOrder; ++row) {
    float total = 0;
    UNROLL for (uint j = 0; j < kOrder; j += 4) {
      float low = add_or_subtract(x[j], x[j + 1], column(j) ^ column(j + 1), row);
      float high = add_or_subtract(x[j + 2], x[j + 3], column(j + 2) ^ column(j + 3), row);
      total =
          add_or_subtract(total, add_or_subtract(low, high, column(j) ^ column(j + 2), row), column(j), row);
    }
    set_shared_lane(origin ^ shared_place(row << kOrderShift), total);
  }
}

// All threads must call it.
void multiply_by_order_matrix(inout vec4 values[kQuads], uint window) {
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
