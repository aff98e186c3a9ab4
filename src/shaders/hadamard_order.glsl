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

void multiply_by_order_matrix(uint thread, uint window) {
  uint columns[kMaxOrder] = uint[](
      kColumn0, kColumn1, kColumn2, kColumn3, kColumn4, kColumn5, kColumn6, kColumn7, kColumn8, kColumn9,
      kColumn10, kColumn11, kColumn12, kColumn13, kColumn14, kColumn15, kColumn16, kColumn17, kColumn18,
      kColumn19, kColumn20, kColumn21, kColumn22, kColumn23, kColumn24, kColumn25, kColumn26, kColumn27);
  uint order_mask = ((1u << kOrderBits) - 1) << kOrderShift;
  UNROLL for (uint lane = 0; lane < kExchangeRounds; ++lane) {
    share_values(thread, window, lane);
    UNROLL for (uint k = 0; k < kQuads; ++k) {
      if (kExchangeByLane) {
        values[k][lane] = 0;
      } else {
        values[k] = vec4(0);
      }
    }
    ROLLED for (uint j = 0; j < kOrder; ++j) {
      uint column = columns[j];
      UNROLL for (uint k = 0; k < kQuads; ++k) {
        uint index = thread_part(thread, window) | quad_part(k, window);
        float entry = ((column >> ((index & order_mask) >> kOrderShift)) & 1) != 0 ? -1.0 : 1.0;
        uint place = shared_place(index & ~order_mask) ^ shared_place(j << kOrderShift);
        if (kExchangeByLane) {
          values[k][lane] += entry * exchanged_lanes[place];
        } else {
          values[k] += entry * exchanged_quads[place];
        }
      }
    }
  }
}
