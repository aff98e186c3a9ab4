// Runs the reduction, either over a tile's elements or over a group's partials. It takes one round of sums,
// and a further round about a better shift if the mean turns out to be large (reductions.h).

// What is reduced: the elements of `tile`, or else this thread's `share` of the partials.
struct Source {
  bool is_tile;
  Tile tile;
  uint touched;
  Share share;
};

Summary add_entries(Summary total, Tile tile, uvec4 held[kEntries], uint zero, uint first, uint end) {
  // In these kernels, a compiler would save registers by loading each quad only when its turn comes, and the
  // loads would no longer overlap. So the first quad is made to depend on all of them.
  const bool awaits_all = kExponentiates || (kPass == kSingleReadPass && held_type() != kF32);
  if (awaits_all && first == 0 && end > 1) {
    uint all_loaded = 0;
    UNROLL for (uint k = 0; k < end; ++k) all_loaded |= held[k].x;
    held[0].x |= opaque_zero(all_loaded);
  }
  UNROLL for (uint k = first; k < end; ++k) {
    Site site = entry_site(tile, k);
    bvec4 counted = bvec4(site.real, bvec3(site.real && !site.single));
    total = gather(total, held_value(held[k], zero), counted);
  }
  return total;
}

// The quads that one lap of the summing loop loads. Laps with blocks are longer only because the blocks need
// that, which the sums do not.
const uint kSummedQuads = HAS(kHoldsBlocks) ? 1 << kPaired : kQuads;

Summary add_lap(const Summary total, const Tile tile) {
  uvec4 held[kEntries];
  load_tile(tile, held);
  return add_entries(total, tile, held, 0, 0, kSummedQuads);
}

void sum_elements(Source source, uvec4 held[kEntries], vec4 shift, out vec2 sums[4]) {
  uint zero = packing_zero(shift.x);
  // Otherwise the compiler would put the touches off until the weights are needed.
  Summary total = Summary(shift, nothing_gathered().xxxx, vec4(after_touches(0, source.touched), 0, 0, 0));
  if (HAS(kTakesLaps))
    FOR_EACH_LAP(source.tile, kSummedQuads) total = add_lap(total, in_lap(source.tile, lap));
  total = add_entries(total, source.tile, held, zero, HAS(kTakesLaps) ? kQuads : 0, kEntries);
  UNROLL for (uint row = 0; row < 4; ++row) sums[row] = vec2(total.first[row], total.second[row]);
  if (kLanes == kAcross) return;
  if (kExponentiates) {
    sums[0].y = (sums[0].y + sums[1].y) + (sums[2].y + sums[3].y);
  } else {
    sums[0] = join(join(sums[0], sums[1]), join(sums[2], sums[3]));
  }
}

void add_partial(Share share, uvec4 bits, vec4 shift, inout vec2 total, inout vec2 lost) {
  vec4 partial = uintBitsToFloat(bits);
  gather_partial(partial.xyz, partial.w * share.weight, lane_of(shift, share.lane), total, lost);
}

void sum_partials(Share share, vec4 shift, out vec2 sums[4]) {
  vec2 total = nothing_gathered();
  vec2 lost = vec2(0);
  if (kPass == kSingleReadPass) {
    UNROLL for (uint k = 0; k < kKeptPartials; ++k) {
      if (share.first + k * share_stride() < share.end) add_partial(share, share.kept[k], shift, total, lost);
    }
  } else {
    ROLLED for (uint i = share.first; i < share.end; i += share_stride()) {
      uvec4 bits = share.kept[0];
      if (HAS(kGeneral) || i != share.first) bits = read_partial(i);
      add_partial(share, bits, shift, total, lost);
    }
  }
  UNROLL for (uint row = 0; row < 4; ++row) sums[row] = row == share.lane ? total : nothing_gathered();
}

// Tells the compiler that lanes of one row are equal, so that it keeps one register for them.
vec4 by_row(vec4 value) {
  return kLanes == kAcross ? value : value.xxxx;
}

Summary take_round(Source source, uvec4 held[kEntries], vec4 shift) {
  vec2 sums[4];
  if (source.is_tile) {
    sum_elements(source, held, shift, sums);
  } else {
    sum_partials(source.share, shift, sums);
  }
  sum_over_team(sums);
  float weight = source.is_tile ? 1.0 / float(max(tile_positions(source.tile), 1)) : 1.0;
  Summary gathered = Summary(shift, vec4(0), vec4(0));
  UNROLL for (uint lane = 0; lane < 4; ++lane) {
    gathered.first[lane] = sums[lane % kRowsPerItem].x;
    gathered.second[lane] = sums[lane % kRowsPerItem].y;
  }
  return conclude(gathered, weight);
}

// All threads of the workgroup must call it together.
Summary reduce(Source source, uvec4 held[kEntries]) {
  // The first round is nearly always the last, and has no shift to subtract. So it gets code of its own,
  // unless the kernel must stay small.
  const bool rolls = HAS(kRollsRounds) && reduction_rounds() > 1;
  Summary summary = Summary(vec4(0), vec4(0), vec4(0));
  if (!rolls) summary = take_round(source, held, vec4(0));
  if (!rolls) source.touched = 0;
  bvec4 moves = unsettled(summary);
  if (rolls || (reduction_rounds() > 1 && another_round(any(moves), 1))) {
    bool done = false;
    ROLLED for (uint round = rolls ? 1 : 2; !done; ++round) {
      // A settled row keeps its shift, and so its bits, whatever its neighbours need.
      vec4 shift = by_row(mix(summary.shift, statistic(summary, 0), moves));
      if (kPass == kPartialPass && !HAS(kTakesLaps)) {
        // Load the tile again. Keeping it in registers for this rare case would leave room for fewer
        // workgroups.
        source.tile.index += opaque_zero(floatBitsToUint(shift.x));
        load_tile(source.tile, held);
      }
      summary = take_round(source, held, shift);
      moves = unsettled(summary);
      if (rolls) {
        // A loop condition and not a break: with no branch around the loop, Mesa 22's lavapipe loses the
        // results of threads that break early.
        done = !another_round(any(moves) && round < reduction_rounds(), round - 1);
      } else if (round == reduction_rounds() || !another_round(any(moves), round)) {
        break;
      }
    }
  }
  return Summary(by_row(summary.shift), by_row(summary.first), by_row(summary.second));
}

Summary reduce_tile(Tile tile, uvec4 held[kEntries]) {
  Share none;
  return reduce(Source(true, tile, 0, none), held);
}

Summary reduce_partials(Share share) {
  Tile none;
  uvec4 nothing[kEntries];
  return reduce(Source(false, none, 0, share), nothing);
}
