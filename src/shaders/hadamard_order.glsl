// The dense factor of a transform whose size is not a power of two: a +-1 matrix of order kOrder, applied
// along the kOrderBits bits of the tile index from kOrderShift up. Indices from kOrder on are padding.

layout(constant_id = kOrderId) const uint kOrder = 1;
layout(constant_id = kOrderShiftId) const uint kOrderShift = 0;
layout(constant_id = kOrderBitsId) const uint kOrderBits = 0;

// Bit i of a column is set where its row i is -1.
layout(constant_id = kFirstOrderColumnId + 0) const uint kColumn0 = 0;
layout(constant_id = kFirstOrderColumnId + 1) const uint kColumn1 = 0;
layout(constant_id = kFirstOrderColumnId + 2) const uint kColumn2 = 0;
layout(constant_id = kFirstOrderColumnId + 3) const uint kColumn3 = 0;
layout(constant_id = kFirstOrderColumnId + 4) const uint kColumn4 = 0;
layout(constant_id = kFirstOrderColumnId + 5) const uint kColumn5 = 0;
layout(constant_id = kFirstOrderColumnId + 6) const uint kColumn6 = 0;
layout(constant_id = kFirstOrderColumnId + 7) const uint kColumn7 = 0;
layout(constant_id = kFirstOrderColumnId + 8) const uint kColumn8 = 0;
layout(constant_id = kFirstOrderColumnId + 9) const uint kColumn9 = 0;
layout(constant_id = kFirstOrderColumnId + 10) const uint kColumn10 = 0;
layout(constant_id = kFirstOrderColumnId + 11) const uint kColumn11 = 0;
layout(constant_id = kFirstOrderColumnId + 12) const uint kColumn12 = 0;
layout(constant_id = kFirstOrderColumnId + 13) const uint kColumn13 = 0;
layout(constant_id = kFirstOrderColumnId + 14) const uint kColumn14 = 0;
layout(constant_id = kFirstOrderColumnId + 15) const uint kColumn15 = 0;
layout(constant_id = kFirstOrderColumnId + 16) const uint kColumn16 = 0;
layout(constant_id = kFirstOrderColumnId + 17) const uint kColumn17 = 0;
layout(constant_id = kFirstOrderColumnId + 18) const uint kColumn18 = 0;
layout(constant_id = kFirstOrderColumnId + 19) const uint kColumn19 = 0;
layout(constant_id = kFirstOrderColumnId + 20) const uint kColumn20 = 0;
layout(constant_id = kFirstOrderColumnId + 21) const uint kColumn21 = 0;
layout(constant_id = kFirstOrderColumnId + 22) const uint kColumn22 = 0;
layout(constant_id = kFirstOrderColumnId + 23) const uint kColumn23 = 0;
layout(constant_id = kFirstOrderColumnId + 24) const uint kColumn24 = 0;
layout(constant_id = kFirstOrderColumnId + 25) const uint kColumn25 = 0;
layout(constant_id = kFirstOrderColumnId + 26) const uint kColumn26 = 0;
layout(constant_id = kFirstOrderColumnId + 27) const uint kColumn27 = 0;

float add_or_subtract(float a, float b, uint signs, uint row) {
  return ((signs >> row) & 1) != 0 ? a - b : a + b;
}

// Multiplies one vector in shared memory by the matrix. The sums are grouped by fours, each relative to
// the sign of its first term, so that the compiler finds most of them shared between rows.
void multiply_vector(uint origin) {
  uint columns[kMaxOrder] = uint[](
      kColumn0, kColumn1, kColumn2, kColumn3, kColumn4, kColumn5, kColumn6, kColumn7, kColumn8, kColumn9,
      kColumn10, kColumn11, kColumn12, kColumn13, kColumn14, kColumn15, kColumn16, kColumn17, kColumn18,
      kColumn19, kColumn20, kColumn21, kColumn22, kColumn23, kColumn24, kColumn25, kColumn26, kColumn27);
  float x[kMaxOrder];
  UNROLL for (uint j = 0; j < kOrder; ++j) x[j] = exchanged_lanes[origin ^ shared_place(j << kOrderShift)];
  UNROLL for (uint row = 0; row < kOrder; ++row) {
    float total = 0;
    UNROLL for (uint j = 0; j < kOrder; j += 4) {
      float low = add_or_subtract(x[j], x[j + 1], columns[j] ^ columns[j + 1], row);
      float high = add_or_subtract(x[j + 2], x[j + 3], columns[j + 2] ^ columns[j + 3], row);
      total = add_or_subtract(total, add_or_subtract(low, high, columns[j] ^ columns[j + 2], row), columns[j],
                              row);
    }
    exchanged_lanes[origin ^ shared_place(row << kOrderShift)] = total;
  }
}

// All threads must call it.
void multiply_by_order_matrix(uint thread, uint window) {
  uint origin = shared_place(thread_part(thread, window));
  // Each turn does the first lane, and moves it to the back: unrolled, this would be a lot of code.
  ROLLED for (uint turn = 0; turn < 4; ++turn) {
    share_lane(thread, window, 0);
    ROLLED for (uint vector = thread; vector < (kExchangedLanes >> kOrderBits); vector += kLocalSize) {
      uint below = vector & ((1u << kOrderShift) - 1);
      multiply_vector(shared_place(below | ((vector - below) << kOrderBits)));
    }
    barrier();
    UNROLL for (uint k = 0; k < kQuads; ++k) {
      values[k] = vec4(values[k].yzw, exchanged_lanes[origin ^ shared_place(quad_part(k, window))]);
    }
  }
}
