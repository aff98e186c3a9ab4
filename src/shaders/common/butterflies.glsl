// Walsh-Hadamard butterflies over the quads that a workgroup holds.
//
// The quads are numbered by a tile index, and a stage pairs those that differ in one of its bits. A
// thread's own quads differ in kWindowBits adjacent bits, the window, and stages on those cost only
// arithmetic. The other bits come from the thread's number: their stages run by shuffles, or after an
// exchange through shared memory has moved the window over them. With kPaired, bit 0 always stays with
// the thread, and windows are counted from bit 1.

layout(constant_id = kLaneStagesId) const uint kLaneStages = 0;        // a mask over a quad's lane number
layout(constant_id = kQuadStagesId) const uint kQuadStages = 0;        // over the tile index, less shuffles
layout(constant_id = kShuffleStagesId) const uint kShuffleStages = 0;  // over the thread's number
layout(constant_id = kWindowBitsId) const uint kWindowBits = 0;
layout(constant_id = kWindowsId) const uint kWindows = 0;  // four bits each, starting with that of the load
layout(constant_id = kExchangesId) const uint kExchanges = 0;
layout(constant_id = kExchangedLanesId) const uint kExchangedLanes = 1;

// A tile goes through shared memory a lane at a time. Whole quads would take fewer barriers, but it is shared
// memory that limits how many workgroups run at once.
shared float exchanged_lanes[kExchangedLanes];

const bool kPadsLanes = kExchangedLanes > kLocalSize* kQuads;

uint window_after(uint exchanges) {
  return (kWindows >> (4 * exchanges)) & 15;
}

// The tile index is the XOR of a thread's part and a quad's part, and so is its place in shared memory.
uint thread_part(uint window) {
  uint thread = thread_index();
  return ((thread & ((1u << window) - 1)) | ((thread >> window) << (window + kWindowBits))) << kPaired;
}

uint quad_part(uint k, uint window) {
  return (k & kPaired) | ((k >> kPaired) << (window + kPaired));
}

// Folding the bits above a window into the lowest ones spreads neighbouring threads over all banks,
// wherever the window is.
uint shared_place(uint tile_index) {
  uint unit = tile_index >> kPaired;
  if (kWindowBits > 0) unit ^= (unit >> kWindowBits) & 31;
  return unit ^ ((tile_index & kPaired) * (kLocalSize << kWindowBits));
}

// Padding spreads them too. It takes more memory but fewer registers: a thread's places differ by constants.
uint lane_place(uint of_thread, uint of_quad) {
  if (kPadsLanes) return of_thread + (of_thread >> kWindowBits) + (of_quad + (of_quad >> kWindowBits));
  return shared_place(of_thread) ^ shared_place(of_quad);
}

void lane_stages(inout vec4 values[kQuads]) {
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    vec4 v = values[k];
    if ((kLaneStages & 1) != 0) v = vec4(v.x + v.y, v.x - v.y, v.z + v.w, v.z - v.w);
    if ((kLaneStages & 2) != 0) v = vec4(v.xy + v.zw, v.xy - v.zw);
    values[k] = v;
  }
}

// Runs the pending stages that the window covers, and returns those still pending.
uint register_stages(inout vec4 values[kQuads], uint pending, uint window) {
  UNROLL for (uint bit = 0; bit < kWindowBits + kPaired; ++bit) {
    uint partner = 1u << bit;
    if ((pending & quad_part(partner, window)) == 0) continue;
    UNROLL for (uint k = 0; k < kQuads; ++k) {
      if ((k & partner) != 0) continue;
      vec4 low = values[k];
      vec4 high = values[k | partner];
      values[k] = low + high;
      values[k | partner] = low - high;
    }
  }
  return pending & ~quad_part(kQuads - 1, window);
}

void shuffle_stages(inout vec4 values[kQuads]) {
#if SUBGROUPS >= 2
  UNROLL for (uint bit = 0; bit < 7; ++bit) {
    uint partner = 1u << bit;
    if ((kShuffleStages & partner) == 0) continue;
    vec4 own_sign = vec4((thread_index() & partner) != 0 ? -1.0 : 1.0);
    UNROLL for (uint k = 0; k < kQuads; ++k) {
      values[k] = fma(values[k], own_sign, subgroupShuffleXor(values[k], partner));
    }
  }
#endif
}

float shared_lane(uint place) {
  return exchanged_lanes[place];
}

void set_shared_lane(uint place, float value) {
  exchanged_lanes[place] = value;
}

// Puts one lane of the thread's quads in shared memory, for all threads to read.
void share_lane(vec4 values[kQuads], uint window, uint lane) {
  barrier();
  uint own = thread_part(window);
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    set_shared_lane(lane_place(own, quad_part(k, window)), values[k][lane]);
  }
  barrier();
}

void exchange_lane(inout vec4 values[kQuads], uint old_window, uint new_window, uint lane) {
  share_lane(values, old_window, lane);
  uint own = thread_part(new_window);
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    values[k][lane] = shared_lane(lane_place(own, quad_part(k, new_window)));
  }
}

// Takes `values` in window_after(0) and leaves them in window_after(kExchanges). All threads must call it.
void run_butterflies(inout vec4 values[kQuads]) {
  lane_stages(values);
  shuffle_stages(values);
  uint pending = register_stages(values, kQuadStages, window_after(0));
  UNROLL for (uint done = 0; done < kExchanges; ++done) {
    UNROLL for (uint lane = 0; lane < 4; ++lane)
        exchange_lane(values, window_after(done), window_after(done + 1), lane);
    pending = register_stages(values, pending, window_after(done + 1));
  }
}
