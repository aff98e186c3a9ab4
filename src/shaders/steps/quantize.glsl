// Scales the quads that a workgroup holds to the range of int8, block by block, and stores the blocks'
// scales.
//
// A block's largest magnitude is found among a thread's own quads, then by shuffles, and only where those do
// not reach, through a cell of shared memory. The scales are viewed as the tables of rope.glsl are.

// a whole row counts as all that a team holds
layout(constant_id = kQuantBlockId) const uint kQuantBlock = 0;
layout(constant_id = kQuantCellsId) const uint kQuantCells = 1;

shared uint block_cells[kQuantCells];

// Leaves in each quad the largest of its aligned run of `run` quads, as far as a thread and its subgroup can
// tell. Returns whether they can.
bool spread_largest(inout vec4 largest[kQuads], const uint run, const uint window) {
  uint pending = run - 1;
  UNROLL for (uint bit = 1; bit < kQuads; bit *= 2) {
    if ((pending & quad_part(bit, window)) == 0) continue;
    UNROLL for (uint k = 0; k < kQuads; ++k) {
      if ((k & bit) == 0) largest[k] = largest[k | bit] = larger(largest[k], largest[k | bit]);
    }
  }
  pending &= ~quad_part(kQuads - 1, window);
#if SUBGROUPS >= 2
  UNROLL for (uint bit = 1; bit < kSubgroupSize; bit *= 2) {
    uint index_bit = (bit >> window == 0 ? bit : bit << kWindowBits) << kPaired;
    if ((pending & index_bit) == 0) continue;
    pending &= ~index_bit;
    UNROLL for (uint k = 0; k < kQuads; ++k) {
      if ((quad_part(k, window) & (run - 1)) != 0) continue;
      largest[k] = larger(largest[k], kLanes == kAcross ? subgroupShuffleXor(largest[k], bit)
                                                        : vec4(subgroupShuffleXor(largest[k].x, bit)));
    }
  }
#endif
  return pending == 0;
}

uint block_cell(const uint k, const uint window) {
  const uint team_quads = kHeldUnits << kPaired;
  const uint block_quads = kQuantBlock / kQuadPositions;
  uint index = thread_part(window) | quad_part(k, window);
  return (index / team_quads * ((team_quads + block_quads - 1) / block_quads) +
          index % team_quads / block_quads) *
         kRowsPerItem;
}

// Among the thread's quads in one run, the first stands for all. Returns its number.
uint first_in_run(const uint k, const uint run, const uint window) {
  uint first = k;
  UNROLL for (uint bit = 1; bit < kQuads; bit *= 2) {
    if (quad_part(bit, window) < run) first &= ~bit;
  }
  return first;
}

void share_largest(inout vec4 largest[kQuads], const uint run, const uint window) {
  if (HAS(kTakesLaps)) barrier();
  ROLLED for (uint cell = thread_index(); cell < kQuantCells; cell += kLocalSize) block_cells[cell] = 0;
  barrier();
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    if (first_in_run(k, run, window) != k) continue;
    UNROLL for (uint row = 0; row < kRowsPerItem; ++row)
        atomicMax(block_cells[block_cell(k, window) + row], floatBitsToUint(largest[k][row]));
  }
  barrier();
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    UNROLL for (uint lane = 0; lane < 4; ++lane) largest[k][lane] =
        uintBitsToFloat(block_cells[block_cell(k, window) + lane % kRowsPerItem]);
  }
}

// All threads must call it.
void quantize(Site sites[kQuads], inout vec4 values[kQuads], const uint window) {
  const uint block_quads = kQuantBlock / kQuadPositions;
  const uint run = block_quads & ~(block_quads - 1);
  vec4 largest[kQuads];
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    vec4 size = abs(values[k]);
    if (kLanes == kAlong) size.x = larger(larger(size.x, size.y), larger(size.z, size.w));
    largest[k] = sites[k].real ? by_row(size) : vec4(0);
  }
  if (!spread_largest(largest, run, window) || run != block_quads) share_largest(largest, run, window);
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    vec4 own = by_row(largest[first_in_run(k, run, window)]);
    values[k] *= int8_factor(own);
    if (first_in_run(k, run, window) != k) continue;
    uint position = position_of(sites[k]);
    uint within = position % kLastAxis;
    Site site = Site(sites[k].outer, position - within + within / kQuantBlock, 0, 0, kLanes != kAcross,
                     sites[k].real && within % kQuantBlock == 0);
    vec4 scale = own * (1.0 / kLargestInt8);
    store(scales_slot(), site, scale, scale, false);
  }
}
